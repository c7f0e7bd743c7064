//! Finds a place for files that are older than a state directory's event time.

use anyhow::Result;
use spoor_correlator::Correlator;
use spoor_detector::{Detector, DetectorState};
use spoor_graph::store::Bookmark;
use spoor_records::Time;

use crate::state_directory::{StateDirectory, reconcile_verdicts};

/// A directory that has had this much live traffic since its last files has moved to live input for good.
const MOST_LIVE_HOURS: f32 = 24.0;

/// Before live flows are taken, keeps the checkpoint that files which are still to come would carry on from.
pub(crate) fn keep_way_back(
    state: &mut StateDirectory,
    detector: &Detector,
    follows_files: bool,
    now: Time,
) -> Result<()> {
    let checkpoints = &mut state.checkpoints;
    let is_worth_keeping = match detector.last_flow_end() {
        _ if follows_files => true,
        // Files may have come last all the same: Spoor 0.1.0 left no sign of them once it had opened its console.
        Some(last) => last.plus_seconds(MOST_LIVE_HOURS as i64 * 3600) < now && !checkpoints.has_that_of_files(),
        None => {
            checkpoints.save(detector.state(), &Bookmark::default())?;
            true
        }
    };
    if is_worth_keeping {
        checkpoints.keep_as_that_of_files()?;
    }
    Ok(())
}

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
