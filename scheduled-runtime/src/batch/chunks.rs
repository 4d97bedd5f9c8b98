//! Steps that read, process and write items, and commit every so many.

use std::{
    fmt,
    sync::mpsc::{SyncSender, sync_channel},
    time::Duration,
};

use super::{
    Checkpoint, Phase, Place, Reader, SkippedItem, Step, StepError, StepResult, Writer, error::Stopped,
};
use crate::time;

type Process<In, Out> = Box<dyn FnMut(In) -> StepResult<Option<Out>>>;
type Test = Box<dyn Fn(&StepError) -> bool>;

/// A chunk step that has its reader, and still needs its writer.
#[must_use = "it needs a writer"]
pub struct Chunks<R: Reader, Out> {
    reader: R,
    process: Process<R::Item, Out>,
}

impl<R: Reader> Chunks<R, R::Item> {
    /// The reader gets a thread of its own, and works up to two chunks ahead of the writer.
    pub fn read(reader: R) -> Self {
        Self { reader, process: Box::new(|item| Ok(Some(item))) }
    }
}

impl<R: Reader, Out: 'static> Chunks<R, Out> {
    /// Turns each item into another, or with `None` filters it out. It is called after the chunk
    /// before has committed, and again for items whose own chunk did not.
    pub fn process<New>(
        self,
        mut next: impl FnMut(Out) -> StepResult<Option<New>> + 'static,
    ) -> Chunks<R, New> {
        let Self { reader, mut process } = self;
        Chunks { reader, process: Box::new(move |item| process(item)?.map_or(Ok(None), &mut next)) }
    }

    /// Completes the step with its writer.
    pub fn write(self, writer: impl Writer<Out> + 'static) -> ChunkStep {
        let run = move |step: &mut Step, policy: &Policy| {
            Loop { process: self.process, writer, policy, skipped: Vec::new() }.run(self.reader, step)
        };
        let policy = Policy {
            size: 1000,
            skip_limit: 0,
            may_skip: Box::new(|_| true),
            retry_limit: 0,
            backoff: Duration::ZERO,
            may_retry: Box::new(|_| true),
        };
        ChunkStep { run: Box::new(run), policy }
    }

    /// As [`write`](Self::write), with a function for a writer.
    pub fn write_with(self, function: impl FnMut(&[Out], &mut Step) -> StepResult + 'static) -> ChunkStep {
        struct Function<F>(F);

        impl<T, F: FnMut(&[T], &mut Step) -> StepResult> Writer<T> for Function<F> {
            fn write(&mut self, items: &[T], step: &mut Step) -> StepResult {
                self.0(items, step)
            }
        }
        self.write(Function(function))
    }
}

type Runner = Box<dyn FnOnce(&mut Step, &Policy) -> StepResult>;

/// A whole chunk step. By default it commits every 1,000 items, and neither retries nor skips.
#[must_use = "return it from the function given to `BatchJob::chunks`"]
pub struct ChunkStep {
    run: Runner,
    policy: Policy,
}

struct Policy {
    size: usize,
    skip_limit: u64,
    may_skip: Test,
    retry_limit: u32,
    backoff: Duration,
    may_retry: Test,
}

impl ChunkStep {
    /// How many items are read for each commit; at least 1.
    pub fn size(mut self, items: usize) -> Self {
        self.policy.size = items.max(1);
        self
    }

    /// Skips up to this many items that fail, counted over restarts, and records each. When a write
    /// fails, the chunk is rolled back and written an item at a time. Errors that are
    /// [`fatal`](StepError::fatal), or are the database's own trouble, skip nothing.
    pub fn skip_limit(mut self, items: u64) -> Self {
        self.policy.skip_limit = items;
        self
    }

    /// Narrows the errors that items are skipped for.
    pub fn skip_if(mut self, test: impl Fn(&StepError) -> bool + 'static) -> Self {
        self.policy.may_skip = Box::new(test);
        self
    }

    /// Tries the processing of an item, or the write of a chunk, up to `limit` more times. The wait
    /// starts at `backoff` and doubles, up to a minute.
    pub fn retry(mut self, limit: u32, backoff: Duration) -> Self {
        (self.policy.retry_limit, self.policy.backoff) = (limit, backoff);
        self
    }

    /// Narrows the errors that are retried.
    pub fn retry_if(mut self, test: impl Fn(&StepError) -> bool + 'static) -> Self {
        self.policy.may_retry = Box::new(test);
        self
    }

    pub(super) fn run(self, step: &mut Step) -> StepResult {
        (self.run)(step, &self.policy)
    }
}

impl Policy {
    /// Waits if there is to be another try.
    fn retries(&self, error: &StepError, failures: &mut u32, step: &Step) -> StepResult<bool> {
        *failures += 1;
        let wants_to = *failures <= self.retry_limit && (self.may_retry)(error);
        if wants_to {
            step.sleep(time::duration(time::backoff(time::length(self.backoff), *failures, time::MINUTE)));
        }
        if wants_to && step.is_stopping() { Err(StepError::fatal(Stopped)) } else { Ok(wants_to) }
    }
}

struct ReadChunk<T> {
    items: Vec<(Place, StepResult<T>)>,
    checkpoint: Checkpoint,
    progress: Option<f64>,
    is_last: bool,
}

fn read_ahead<R: Reader>(
    mut reader: R,
    size: usize,
    mut count: u64,
    chunks: &SyncSender<ReadChunk<R::Item>>,
) {
    let mut is_over = false;
    while !is_over {
        let (mut items, mut is_last) = (Vec::with_capacity(size.min(10_000)), false);
        while items.len() < size && !is_over {
            match reader.read().transpose() {
                None => (is_last, is_over) = (true, true),
                Some(item) => {
                    count += 1;
                    is_over = item.as_ref().is_err_and(|error| !error.may_be_skipped());
                    items.push((reader.place().unwrap_or(Place::Item(count)), item));
                }
            }
        }
        is_over |= chunks
            .send(ReadChunk { items, checkpoint: reader.checkpoint(), progress: reader.progress(), is_last })
            .is_err();
    }
}

struct Loop<'a, In, Out, W> {
    process: Process<In, Out>,
    writer: W,
    policy: &'a Policy,
    /// In the chunk at hand.
    skipped: Vec<SkippedItem>,
}

impl<In: Clone + Send, Out, W: Writer<Out>> Loop<'_, In, Out, W> {
    fn run(mut self, mut reader: impl Reader<Item = In>, step: &mut Step) -> StepResult {
        let record = step.record().clone();
        reader.open(record.reader.as_ref(), step)?;
        self.writer.rewind(record.writer.as_ref(), step)?;
        // What the step's own set-up wrote must not go with a chunk that is rolled back.
        step.record().is_set_up = true;
        step.session.commit(&step.execution, &[])?;
        let size = self.policy.size;
        std::thread::scope(|scope| {
            let (sender, chunks) = sync_channel(1);
            let reading = std::thread::Builder::new()
                .name("batch-reader".to_owned())
                .spawn_scoped(scope, move || read_ahead(reader, size, record.read, &sender))?;
            let result = chunks.into_iter().try_for_each(|chunk| {
                if step.is_stopping() { Err(Stopped.into()) } else { self.commit(chunk, step) }
            });
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result
                .or_else(|error| if error.downcast_ref::<Stopped>().is_some() { Ok(()) } else { Err(error) })
        })
    }

    fn commit(&mut self, chunk: ReadChunk<In>, step: &mut Step) -> StepResult {
        let read = chunk.items.len();
        let (mut places, mut items) = (Vec::with_capacity(read), Vec::with_capacity(read));
        for (place, item) in chunk.items {
            match item.map(|item| self.process(item, step)) {
                Ok(Ok(Some(item))) => {
                    places.push(place);
                    items.push(item);
                }
                Ok(Ok(None)) => step.record().filtered += 1,
                Ok(Err(error)) => self.skip(error, Phase::Process, &place, step)?,
                Err(error) => self.skip(error, Phase::Read, &place, step)?,
            }
        }
        let skipped_before = self.skipped.len();
        self.write(&items, &places, step)?;
        self.writer.flush()?;

        let record = step.record();
        record.read += read as u64;
        record.written += (items.len() - (self.skipped.len() - skipped_before)) as u64;
        record.skipped += self.skipped.len() as u64;
        record.progress = if chunk.is_last { Some(1.0) } else { chunk.progress };
        (record.reader, record.writer) = (Some(chunk.checkpoint), self.writer.checkpoint());
        step.commit(chunk.is_last, &std::mem::take(&mut self.skipped))
    }

    fn process(&mut self, item: In, step: &Step) -> StepResult<Option<Out>> {
        let mut failures = 0;
        while failures < self.policy.retry_limit {
            match (self.process)(item.clone()) {
                Err(error) if self.policy.retries(&error, &mut failures, step)? => {}
                other => return other,
            }
        }
        (self.process)(item)
    }

    fn write(&mut self, items: &[Out], places: &[Place], step: &mut Step) -> StepResult {
        let (Some(first), Some(last)) = (places.first(), places.last()) else { return Ok(()) };
        let mut failures = 0;
        let error = loop {
            match self.try_write(items, false, step)? {
                Err(error) if self.policy.retries(&error, &mut failures, step)? => {}
                Err(error) => break error,
                Ok(()) => return Ok(()),
            }
        };
        if self.policy.skip_limit == 0 || !error.may_be_skipped() {
            return Err(error.at(format_args!("writing {first} to {last}")));
        }
        for (item, place) in items.chunks(1).zip(places) {
            if let Err(error) = self.try_write(item, true, step)? {
                self.skip(error, Phase::Write, place, step)?;
            }
        }
        Ok(())
    }

    /// A write that fails leaves nothing behind. The outer error is a failure to undo it.
    fn try_write(
        &mut self,
        items: &[Out],
        keeps_earlier_writes: bool,
        step: &mut Step,
    ) -> StepResult<StepResult> {
        let (checkpoint, context) = (self.writer.checkpoint(), step.execution.context.clone());
        let mark = step.session.mark(keeps_earlier_writes)?;
        let result = self.writer.write(items, step);
        step.session.settle(mark, result.is_ok())?;
        if result.is_err() {
            step.execution.context = context;
            self.writer.rewind(checkpoint.as_ref(), step)?;
        }
        Ok(result)
    }

    fn skip(&mut self, error: StepError, phase: Phase, place: &Place, step: &mut Step) -> StepResult {
        let (record, limit) = (step.record(), self.policy.skip_limit);
        if limit == 0 || !error.may_be_skipped() || !(self.policy.may_skip)(&error) {
            return Err(error.at(place));
        }
        if record.skipped + self.skipped.len() as u64 >= limit {
            // This chunk is rolled back, so its skips will be on no record.
            let earlier: String = self
                .skipped
                .iter()
                .take(20)
                .map(|item| format!("{}: {}; ", item.place, item.cause))
                .collect();
            return Err(error
                .at(format_args!("{earlier}{place}"))
                .at(format_args!("the skip limit of {limit} is used up")));
        }
        self.skipped.push(SkippedItem {
            step: record.name.clone(),
            phase,
            place: place.to_string(),
            cause: error.to_string(),
        });
        Ok(())
    }
}

impl<R: Reader, Out> fmt::Debug for Chunks<R, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}

impl fmt::Debug for ChunkStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChunkStep").field("size", &self.policy.size).finish_non_exhaustive()
    }
}
