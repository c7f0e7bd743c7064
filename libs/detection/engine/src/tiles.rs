//! Cuts large requests, and joins small ones, into tiles of an even size that run side by side.

use rayon::prelude::*;
use spoor_model::inference::{Answer, Input};

/// In the rows of [`Input::rows`].
#[derive(Clone, Copy)]
pub(crate) struct TileSize {
    /// Below this, waking another thread costs more than it saves.
    pub least: usize,
    pub most: usize,
}

/// An answer for each request.
pub(crate) fn run<E: Send>(
    requests: &[Input],
    size: TileSize,
    compute: impl Fn(Input) -> Result<Answer, E> + Sync,
) -> Result<Vec<Answer>, E> {
    let total: usize = requests.iter().map(Input::rows).sum();
    let rows = if total <= size.least {
        size.least
    } else {
        // Two tiles for each thread even out their ends.
        total.div_ceil(2 * rayon::current_num_threads()).clamp(size.least, size.most)
    };
    let pieces: Vec<Vec<Input>> = requests.iter().map(|request| request.cut(rows)).collect();

    let (mut tiles, mut room) = (Vec::<Vec<Input>>::new(), 0);
    for &piece in pieces.iter().flatten() {
        match tiles.last_mut().filter(|_| piece.rows() <= room) {
            Some(tile) => tile.push(piece),
            None => {
                tiles.push(vec![piece]);
                room = rows;
            }
        }
        room = room.saturating_sub(piece.rows());
    }

    let answer = |tile: &Vec<Input>| match tile[..] {
        [piece] => Ok(vec![compute(piece)?]),
        _ => Ok(compute((&Input::stack(tile)).into())?.split(tile)),
    };
    let answers = tiles.par_iter().with_max_len(1).map(answer).collect::<Result<Vec<_>, E>>()?;
    let mut answers = answers.into_iter().flatten();
    Ok(pieces.iter().map(|pieces| Answer::join(answers.by_ref().take(pieces.len()).collect())).collect())
}
