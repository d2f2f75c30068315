//! Buffers on the GPU. Variants with equal buffers share them: inputs are made once, and no variant gains from
//! where its memory happens to lie.

use std::cell::OnceCell;
use std::rc::{Rc, Weak};
use std::sync::Mutex;

use super::address_space::AddressSpace;
use super::blobs::BlobStore;
use super::driver::{Address, Gpu, Memory};
use super::expected::Expected;
use crate::gpu::protocol::Failure;
use crate::launch::BlobId;
use crate::launch::plan::{Buffer, Contents, Pattern};
use crate::support::hash::ContentHash;
use crate::support::pool;
use crate::support::sync::lock;

/// A guard zone of this size lies on each side of a buffer.
pub const GUARD_BYTES: u64 = 64 << 10;
/// A pattern is made and uploaded this much at a time, by threads that take the smaller amount each.
const STAGING_BYTES: u64 = 16 << 20;
const SHARE_BYTES: usize = 256 << 10;

/// One buffer of a plan, on the GPU.
pub struct Storage {
    pub buffer: Buffer,
    address: Address,
    _backing: Backing,
    pub guard_word: u32,
    /// A buffer that the kernel changes is restored from this copy.
    pub pristine: Option<Memory>,
    /// These are the values of its `expect`.
    pub expected: Option<Rc<Expected>>,
    /// An input had this checksum before any launch.
    pub digest: OnceCell<u64>,
}

/// What keeps a buffer's memory there.
enum Backing {
    Own {
        _memory: Memory,
    },
    /// A recording's buffers have no guard zones, as they lie beside each other.
    Recorded {
        _space: Rc<AddressSpace>,
    },
}

impl Storage {
    pub fn address(&self) -> Address {
        self.address
    }
}

pub struct BufferPool {
    gpu: Gpu,
    is_guarded: bool,
    held: Vec<Rc<Storage>>,
    /// This is the memory of the one recording whose buffers are held.
    space: (ContentHash, Weak<AddressSpace>),
    made: u32,
    staging: Vec<u8>,
}

impl BufferPool {
    /// Its buffers have all that checking and launching again need.
    pub fn guarded(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), is_guarded: true, held: vec![], space: Default::default(), made: 0, staging: vec![] }
    }

    /// Its buffers are for one launch. They have no guard zones, which would hide a stray access from a sanitizer.
    pub fn bare(gpu: &Gpu) -> Self {
        Self { is_guarded: false, ..Self::guarded(gpu) }
    }

    pub fn holds(&self, buffer: &Buffer) -> bool {
        self.find(buffer).is_some()
    }

    pub fn drop_unused(&mut self) {
        self.held.retain(|storage| Rc::strong_count(storage) > 1);
    }

    /// The storage of each of `buffers`. Before any is made, those that nothing uses give way.
    pub fn provide(&mut self, buffers: &[Buffer], blobs: &BlobStore) -> Result<Vec<Rc<Storage>>, Failure> {
        // Holding these counts as using them.
        let found: Vec<_> = buffers.iter().map(|buffer| self.find(buffer)).collect();
        let missing: Vec<_> = buffers.iter().filter(|buffer| !self.holds(buffer)).collect();
        if !missing.is_empty() {
            self.drop_unused();
            self.check_room(&missing)?;
        }
        let space = self.space_for(buffers)?;
        let mut provided = Vec::new();
        for (buffer, storage) in buffers.iter().zip(found) {
            provided.push(match storage {
                Some(storage) => storage,
                None => self.make(buffer, space.as_ref(), blobs)?,
            });
        }
        Ok(provided)
    }

    /// Takes the addresses of a recording's buffers, for as long as the result or any of those buffers lives.
    pub fn space_for(&mut self, buffers: &[Buffer]) -> Result<Option<Rc<AddressSpace>>, Failure> {
        let Some(replayed) =
            buffers.iter().filter(|buffer| buffer.address().is_some()).find_map(|buffer| buffer.replayed)
        else {
            return Ok(None);
        };
        if self.space.0 != replayed.memory {
            self.drop_unused();
        }
        match self.space.1.upgrade() {
            Some(space) if self.space.0 == replayed.memory => Ok(Some(space)),
            Some(_) => Err(Failure::refused(
                "variants share the recording's memory, so each recorded argument must have the same `type`, `role` and \
                 `tolerance` in them all",
            )),
            None => {
                let space = Rc::new(AddressSpace::new(&self.gpu, buffers)?);
                self.space = (replayed.memory, Rc::downgrade(&space));
                Ok(Some(space))
            }
        }
    }

    fn find(&self, buffer: &Buffer) -> Option<Rc<Storage>> {
        self.held.iter().find(|storage| storage.buffer == *buffer).cloned()
    }

    fn check_room(&self, buffers: &[&Buffer]) -> Result<(), Failure> {
        let (mut own, mut copies) = (0, 0);
        for buffer in buffers {
            own += buffer.bytes();
            if self.is_guarded {
                copies += buffer.bytes() * (u64::from(buffer.is_restored()) + u64::from(buffer.is_output()));
            }
        }
        let free = self.gpu.free_bytes()?;
        if own + copies <= free {
            return Ok(());
        }
        let [needed, copies, free] = [own + copies, copies, free].map(|bytes| format!("{:.2} GB", bytes as f64 / 1e9));
        Err(Failure::refused(format!(
            "its buffers need {needed} ({copies} of that to restore and check), and the GPU has {free} free"
        )))
    }

    fn make(
        &mut self,
        buffer: &Buffer,
        space: Option<&Rc<AddressSpace>>,
        blobs: &BlobStore,
    ) -> Result<Rc<Storage>, Failure> {
        let mut storage = self.allocate(buffer, space)?;
        if let Some(contents) = &buffer.contents {
            if self.is_guarded && buffer.is_restored() {
                let pristine = Memory::allocate(&self.gpu, buffer.bytes())?;
                self.fill(pristine.address(), buffer, contents, blobs)?;
                storage.pristine = Some(pristine);
            } else {
                self.fill(storage.address(), buffer, contents, blobs)?;
            }
        }
        if self.is_guarded
            && let Some(contents) = &buffer.expect
        {
            let memory = Memory::allocate(&self.gpu, buffer.bytes())?;
            self.fill(memory.address(), buffer, contents, blobs)?;
            storage.expected = Some(Expected::new(buffer, memory).into());
        }
        let storage = Rc::new(storage);
        self.held.push(storage.clone());
        Ok(storage)
    }

    fn allocate(&mut self, buffer: &Buffer, space: Option<&Rc<AddressSpace>>) -> Result<Storage, Failure> {
        self.made += 1;
        // The word is NaN as any float, so reading past an input shows too. It differs between buffers, so that a copy
        // that runs past both ends is seen.
        let guard_word = 0xffe5_ff85 ^ ((self.made % 64) << 1);
        let (address, _backing) = if let (Some(address), Some(space)) = (buffer.address(), space) {
            (address, Backing::Recorded { _space: space.clone() })
        } else if self.is_guarded {
            let whole = buffer.bytes().next_multiple_of(4) + 2 * GUARD_BYTES;
            let memory = Memory::allocate(&self.gpu, whole)?;
            self.gpu.set_words(memory.address(), guard_word, whole / 4)?;
            (memory.address() + GUARD_BYTES, Backing::Own { _memory: memory })
        } else {
            let memory = Memory::allocate(&self.gpu, buffer.bytes())?;
            (memory.address(), Backing::Own { _memory: memory })
        };
        Ok(Storage {
            buffer: buffer.clone(),
            address,
            _backing,
            guard_word,
            pristine: None,
            expected: None,
            digest: OnceCell::new(),
        })
    }

    fn fill(&mut self, to: Address, buffer: &Buffer, contents: &Contents, blobs: &BlobStore) -> Result<(), Failure> {
        match contents {
            Contents::Blob(id) => self.fill_from_blobs(to, buffer, &[*id], 0, blobs),
            Contents::Chunks { chunks, skip } => self.fill_from_blobs(to, buffer, chunks, *skip, blobs),
            Contents::Pattern(pattern) => self.fill_with_pattern(to, buffer, pattern),
        }
    }

    fn fill_from_blobs(
        &self,
        to: Address,
        buffer: &Buffer,
        ids: &[BlobId],
        mut skip: u64,
        blobs: &BlobStore,
    ) -> Result<(), Failure> {
        let mut done = 0;
        for &id in ids {
            let length = (id.bytes - skip).min(buffer.bytes() - done);
            self.gpu.upload(to + done, &blobs.get(id)?[skip as usize..][..length as usize])?;
            done += length;
            skip = 0;
        }
        Ok(())
    }

    fn fill_with_pattern(&mut self, to: Address, buffer: &Buffer, pattern: &Pattern) -> Result<(), Failure> {
        for start in (0..buffer.bytes()).step_by(STAGING_BYTES as usize) {
            let length = STAGING_BYTES.min(buffer.bytes() - start) as usize;
            if self.staging.len() < length {
                self.staging = vec![0; length];
            }
            write_on_all_cores(pattern, buffer, start, &mut self.staging[..length]);
            self.gpu.upload(to + start, &self.staging[..length])?;
        }
        Ok(())
    }
}

fn write_on_all_cores(pattern: &Pattern, buffer: &Buffer, offset: u64, bytes: &mut [u8]) {
    let shares: Vec<_> = bytes.chunks_mut(SHARE_BYTES).map(Mutex::new).zip((offset..).step_by(SHARE_BYTES)).collect();
    pool::map(&shares, |(share, start)| {
        pattern.write(buffer, *start, &mut lock(share));
    });
}
