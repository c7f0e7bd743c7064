//! Requests that wait for the engine. Whatever has gathered while one batch ran is the next, so none waits for company.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use spoor_model::inference::{Answer, Candidates, Input, Stage};
use tokio::sync::oneshot;

const MOST_IN_BATCH: usize = 256;
const MOST_WAITING: usize = 4 * MOST_IN_BATCH;

pub(super) struct Job {
    pub stage: Stage,
    /// Validated.
    pub request: Candidates,
    /// Dropped when the job leaves the queue.
    pub waiting: Option<oneshot::Sender<()>>,
    pub answer: oneshot::Sender<Answer>,
}

impl Job {
    pub fn input(&self) -> Input<'_> {
        (&self.request).into()
    }

    fn bytes(&self) -> usize {
        self.input().value_count() * size_of::<f32>()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Full { requests: usize, bytes: usize },
    Closed,
}

pub(super) struct Queue {
    /// `None` once it is closed.
    jobs: Mutex<Option<VecDeque<Job>>>,
    filled: Condvar,
    most_bytes: usize,
}

impl Queue {
    pub fn new(most_bytes: usize) -> Self {
        Self { jobs: Mutex::new(Some(VecDeque::new())), filled: Condvar::new(), most_bytes }
    }

    /// An empty queue takes a job of any size.
    pub fn push(&self, job: Job) -> Result<(), Refusal> {
        let mut guard = self.lock();
        let jobs = guard.as_mut().ok_or(Refusal::Closed)?;
        drop_abandoned(jobs);
        let (requests, bytes) = (jobs.len(), jobs.iter().map(Job::bytes).sum());
        if requests >= MOST_WAITING || requests > 0 && bytes + job.bytes() > self.most_bytes {
            return Err(Refusal::Full { requests, bytes });
        }
        jobs.push_back(job);
        self.filled.notify_one();
        Ok(())
    }

    /// Waits for the oldest job, and adds later ones of its stage up to `rows` of work. `None` once it is closed.
    pub fn next_batch(&self, rows: usize) -> Option<Vec<Job>> {
        let is_idle = |jobs: &mut Option<VecDeque<Job>>| jobs.as_mut().is_some_and(|jobs| drop_abandoned(jobs) == 0);
        let mut guard = self.filled.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let jobs = guard.as_mut()?;
        let (mut batch, mut taken) = (Vec::<Job>::new(), 0);
        for mut job in std::mem::take(jobs) {
            let fits = batch.len() < MOST_IN_BATCH && taken + job.input().rows() <= rows;
            if batch.first().is_none_or(|first| first.stage == job.stage && fits) {
                taken += job.input().rows();
                job.waiting = None;
                batch.push(job);
            } else {
                jobs.push_back(job);
            }
        }
        Some(batch)
    }

    /// Closing drops the jobs that still wait. The worker and the server each hold a guard, so neither outlives the other.
    pub fn close_on_drop(&self) -> Closing<'_> {
        Closing(self)
    }

    fn lock(&self) -> MutexGuard<'_, Option<VecDeque<Job>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Closing<'a>(&'a Queue);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.lock().take();
        self.0.filled.notify_all();
    }
}

/// Those whose caller has hung up, or whose deadline has passed. Returns how many are left.
fn drop_abandoned(jobs: &mut VecDeque<Job>) -> usize {
    jobs.retain(|job| !job.answer.is_closed());
    jobs.len()
}

#[cfg(test)]
mod tests {
    use spoor_engine::synthetic;
    use spoor_model::Shape;

    use super::*;

    type Caller = oneshot::Receiver<Answer>;

    /// One host, so `edges + 12` rows.
    fn push(queue: &Queue, stage: Stage, edges: u32) -> Result<Caller, Refusal> {
        static ONE_EDGE: std::sync::LazyLock<Candidates> =
            std::sync::LazyLock::new(|| synthetic::request(Shape::COMPACT, &[1], 1));
        let request = if edges == 1 { ONE_EDGE.clone() } else { synthetic::request(Shape::COMPACT, &[edges], 1) };
        let (answer, caller) = oneshot::channel();
        queue.push(Job { stage, request, waiting: None, answer }).map(|()| caller)
    }

    fn edges_of_next(queue: &Queue, rows: usize) -> Vec<usize> {
        queue.next_batch(rows).unwrap().iter().map(|job| job.input().edge_count()).collect()
    }

    #[test]
    fn a_batch_is_the_oldest_job_and_those_of_its_stage_that_fit_the_budget() {
        let queue = Queue::new(usize::MAX);
        let jobs = [(Stage::Score, 10), (Stage::Embed, 2), (Stage::Score, 500), (Stage::Score, 66), (Stage::Score, 3)];
        let _callers = jobs.map(|(stage, edges)| push(&queue, stage, edges).unwrap());
        assert_eq!([(); 4].map(|()| edges_of_next(&queue, 100)), [vec![10, 66], vec![2], vec![500], vec![3]]);
    }

    #[test]
    fn a_batch_has_at_most_256_jobs_and_the_queue_four_batches() {
        let queue = Queue::new(usize::MAX);
        let _callers: Vec<Caller> = (0..1024).map(|_| push(&queue, Stage::Score, 1).unwrap()).collect();
        assert!(matches!(push(&queue, Stage::Score, 1), Err(Refusal::Full { requests: 1024, .. })));
        assert_eq!(edges_of_next(&queue, usize::MAX).len(), 256);
    }

    #[test]
    fn an_abandoned_job_is_not_run_and_frees_its_room() {
        let queue = Queue::new(1000);
        let oversized = push(&queue, Stage::Score, 50).unwrap();
        assert!(matches!(push(&queue, Stage::Score, 2), Err(Refusal::Full { requests: 1, .. })));
        drop(oversized);
        let _caller = push(&queue, Stage::Score, 2).unwrap();
        assert_eq!(edges_of_next(&queue, usize::MAX), [2]);
        drop(queue.close_on_drop());
        assert!(queue.next_batch(1).is_none() && push(&queue, Stage::Score, 2).unwrap_err() == Refusal::Closed);
    }
}
