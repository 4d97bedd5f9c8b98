//! A file that grows a chunk at a time, and that a restart cuts back to its last checkpoint. It is
//! `<name>.partial` until it is whole, so that nobody takes half an export for all of it.

use std::{
    fs::{File, TryLockError},
    hash::Hasher,
    io::{BufReader, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Checkpoint, Step, StepError, StepResult, input_file::digest, not_open};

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

    pub fn rewind(&mut self, to: Option<&Checkpoint>, step: &mut Step) -> StepResult {
        let to: Option<Position> = to.map(Checkpoint::get).transpose()?;
        if self.file.is_some() {
            self.pending.truncate(to.map_or(0, |to| to.length.saturating_sub(self.length)) as usize);
            return Ok(());
        }
        self.open(to).map_err(|error| StepError::fatal(error).at(self.path.display()))?;
        let (partial, path) = (self.partial(), self.path.clone());
        step.before_last_commit.push(Box::new(move || {
            let named = std::fs::rename(partial, &path).and_then(|()| sync_name(&path));
            named.map_err(|error| StepError::fatal(error).at(path.display()))
        }));
        Ok(())
    }

    fn partial(&self) -> PathBuf {
        self.path.with_added_extension("partial")
    }

    fn open(&mut self, to: Option<Position>) -> StepResult {
        // Through a link, it is the target that is replaced, or made.
        const MOST_LINKS: usize = 40;
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        self.path = std::iter::successors(Some(self.path.clone()), follow)
            .take(MOST_LINKS)
            .last()
            .unwrap_or_default();
        let partial = self.partial();
        let replaced = self.path.metadata().ok();
        if replaced.as_ref().is_some_and(|replaced| !replaced.is_file() || replaced.permissions().readonly())
        {
            return Err("this is read-only, or not a regular file; choose another path".into());
        }
        // A process may die between giving the file its name and the last commit.
        let was_named = to.is_some() && replaced.is_some() && !partial.exists();
        let file = File::options().read(true).append(true).create(to.is_none()).open(if was_named {
            &self.path
        } else {
            &partial
        })?;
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
                return Err("the file or its `.partial` has changed since the last execution wrote to it; put it back as it was, or launch a new instance".into());
            }
        }
        if was_named {
            std::fs::rename(&self.path, &partial)?;
        }
        // Windows cannot cut a file through a handle that appends.
        File::options().write(true).open(&partial)?.set_len(self.length)?;
        // The new file is as private as the old.
        replaced.map(|replaced| file.set_permissions(replaced.permissions())).transpose()?;
        sync_name(&partial)?;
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

/// A file's new name survives a power cut only once its folder has been synced.
fn sync_name(file: &Path) -> std::io::Result<()> {
    match file.canonicalize()?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
