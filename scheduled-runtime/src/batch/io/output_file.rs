//! A file that grows a chunk at a time, and that a restart cuts back to its last checkpoint.

use std::{
    fs::{File, TryLockError},
    hash::Hasher,
    io::{BufReader, Read, Write},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Checkpoint, StepError, StepResult, input_file::digest, not_open};

#[derive(Serialize, Deserialize)]
struct Position {
    length: u64,
    hash: u64,
}

pub(super) struct OutputFile {
    path: PathBuf,
    file: Option<File>,
    /// Of what is in the file.
    length: u64,
    hasher: XxHash3_64,
    /// The chunk at hand, which reaches the file only when it is whole.
    pub pending: Vec<u8>,
}

impl OutputFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, length: 0, hasher: XxHash3_64::new(), pending: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0 && self.pending.is_empty()
    }

    pub fn rewind(&mut self, to: Option<&Checkpoint>) -> StepResult {
        let to: Option<Position> = to.map(Checkpoint::get).transpose()?;
        if self.file.is_some() {
            self.pending.truncate(to.map_or(0, |to| to.length.saturating_sub(self.length)) as usize);
            return Ok(());
        }
        self.open(to).map_err(|error| StepError::fatal(error).at(self.path.display()))
    }

    fn open(&mut self, to: Option<Position>) -> StepResult {
        let file = File::options().read(true).append(true).create(true).open(&self.path)?;
        // A process that has lost its lease may still be writing.
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err("another execution is writing this file; stop it, or choose another path".into());
            }
            other => other?,
        }
        if let Some(to) = to {
            self.length = digest(BufReader::new(&file).take(to.length), &mut self.hasher)?;
            if (self.length, self.hasher.finish()) != (to.length, to.hash) {
                return Err("the file has changed since the last execution wrote to it; put it back as it was, or launch a new instance".into());
            }
        }
        // Windows cannot cut a file through a handle that appends.
        File::options().write(true).open(&self.path)?.set_len(self.length)?;
        // A new file survives a power cut only once its folder has been synced.
        #[cfg(unix)]
        File::open(self.path.canonicalize()?.parent().unwrap_or(&self.path))?.sync_all()?;
        self.file = Some(file);
        Ok(())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let mut hasher = self.hasher.clone();
        hasher.write(&self.pending);
        Checkpoint::new(&Position { length: self.length + self.pending.len() as u64, hash: hasher.finish() })
    }

    pub fn flush(&mut self) -> StepResult {
        let file = self.file.as_mut().ok_or_else(not_open)?;
        file.write_all(&self.pending)
            .and_then(|()| file.sync_data())
            .map_err(|error| StepError::fatal(error).at(self.path.display()))?;
        self.hasher.write(&self.pending);
        self.length += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }
}
