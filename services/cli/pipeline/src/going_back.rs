//! Finds a place for files that are older than a state directory's event time.

use anyhow::Result;
use spoor_correlator::Correlator;
use spoor_detector::{Detector, DetectorState};
use spoor_graph::store::Bookmark;

use crate::state_directory::{StateDirectory, reconcile_verdicts};

/// A directory that has had this much live traffic since its last files has moved to live input for good.
const MOST_LIVE_HOURS: f32 = 24.0;

/// Puts the detector back to where the last files left it, unless that would throw much away. Campaigns that live flows
/// raised stay, since they are in the database.
pub(crate) fn return_to_files(
    state: &StateDirectory,
    detector: &mut Detector,
    correlator: &mut Correlator,
) -> Result<Option<Bookmark>> {
    let Some((mut earlier, bookmark)) = state.checkpoints.restore_that_of_files(DetectorState::read)? else {
        return Ok(None);
    };
    if detector.state().observed_hours() - earlier.observed_hours() > MOST_LIVE_HOURS {
        return Ok(None);
    }
    reconcile_verdicts(correlator, &mut earlier)?;
    detector.replace_state(earlier);
    Ok(Some(bookmark))
}
