//! The repository of a program with no store.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Mutex, MutexGuard},
};

use jiff::Timestamp;

use super::{Admission, BatchJob, Execution, Parameters, SkippedItem, Status, with_run_id};
use crate::{Error, Result, config::Settings, system};

pub(in crate::batch) struct Memory {
    history_limit: usize,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    last_id: i64,
    executions: BTreeMap<i64, (Execution, Vec<SkippedItem>)>,
    /// The ids of each instance's executions.
    instances: HashMap<String, Vec<i64>>,
    run_ids: HashMap<String, i64>,
    /// Instances of a series that have ended, oldest first.
    forgettable: VecDeque<String>,
}

impl Memory {
    pub fn new(settings: &Settings) -> Self {
        Self { history_limit: settings.history_limit, records: Mutex::default() }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        system::lock(&self.records)
    }

    pub fn admit(&self, job: &BatchJob, parameters: &Parameters, now: Timestamp) -> Result<Admission> {
        let records = &mut *self.records();
        let last_run_id = records.run_ids.entry(job.name.clone()).or_default();
        let parameters = with_run_id(parameters, *last_run_id);
        *last_run_id = parameters.run_id().max(*last_run_id);
        let ids = records.instances.entry(parameters.instance(&job.name)).or_default();
        let latest = ids.last().map(|id| (records.executions[id].0.clone(), None));
        let admission = Admission::decide(job, parameters, latest, records.last_id + 1, now);
        if let Admission::Admitted(execution) = &admission {
            records.last_id = execution.id;
            ids.push(execution.id);
            if ids.len() > self.history_limit {
                records.executions.remove(&ids.remove(0));
            }
            records.executions.insert(execution.id, (execution.clone(), Vec::new()));
        }
        Ok(admission)
    }

    pub fn commit(&self, execution: &Execution, skipped: &[SkippedItem]) -> Result<()> {
        let records = &mut *self.records();
        let (stored, all_skipped) = records
            .executions
            .get_mut(&execution.id)
            .ok_or_else(|| Error::unknown_execution(execution.id))?;
        stored.clone_from(execution);
        all_skipped.extend_from_slice(skipped);
        if execution.status != Status::Running && execution.parameters.is_one_of_a_series() {
            records.forgettable.push_back(execution.parameters.instance(&execution.job));
        }
        if records.forgettable.len() > self.history_limit
            && let Some(oldest) = records.forgettable.pop_front()
            && records
                .instances
                .get(&oldest)
                .and_then(|ids| ids.last())
                .is_some_and(|id| records.executions[id].0.status != Status::Running)
        {
            records
                .instances
                .remove(&oldest)
                .into_iter()
                .flatten()
                .for_each(|id| drop(records.executions.remove(&id)));
        }
        Ok(())
    }

    pub fn roll_back_to_stored(&self, id: i64) -> Result<Execution> {
        self.execution(id)?.ok_or_else(|| Error::unknown_execution(id))
    }

    /// All executions are in this process, and have been told already.
    pub fn request_stop(&self, id: i64) -> Result<()> {
        self.roll_back_to_stored(id).map(drop)
    }

    pub fn execution(&self, id: i64) -> Result<Option<Execution>> {
        Ok(self.records().executions.get(&id).map(|(execution, _)| execution.clone()))
    }

    pub fn executions(&self, job: Option<&str>, before: i64, most: usize) -> Result<Vec<Execution>> {
        let records = self.records();
        let newest_first = records.executions.range(..before).rev().map(|(_, (execution, _))| execution);
        Ok(newest_first
            .filter(|execution| job.is_none_or(|job| execution.job == job))
            .take(most)
            .cloned()
            .collect())
    }

    pub fn skipped_items(&self, id: i64, from: usize, most: usize) -> Result<Vec<SkippedItem>> {
        let records = self.records();
        let (execution, _) = records.executions.get(&id).ok_or_else(|| Error::unknown_execution(id))?;
        let ids = records.instances[&execution.parameters.instance(&execution.job)]
            .iter()
            .filter(|earlier| **earlier <= id);
        Ok(ids.flat_map(|id| &records.executions[id].1).skip(from).take(most).cloned().collect())
    }
}
