//! Reads what a launch can reach, before it and after it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use super::reach::{Pointer, Reach};
use super::wire::{Allocation, Launch};
use super::{Folder, LoadedModule, Recorder};
use crate::asm::cubin::{self, Data, Object};
use crate::asm::names;
use crate::launch::recording::{CHUNK_BYTES, Place, Region, WORD_BYTES};
use crate::support::diagnostic::Error;
use crate::support::hash::ContentHash;

/// The memory of a process that is being held.
pub trait Gpu {
    fn locate(&mut self, addresses: Vec<u64>) -> io::Result<Vec<Option<Allocation>>>;
    /// The address of each of these variables of the kernel's module.
    fn variables(&mut self, symbols: Vec<String>) -> io::Result<Vec<Option<u64>>>;
    fn read(&mut self, address: u64, bytes: u64) -> Result<Vec<u8>, Halt>;
}

/// Why a launch is not recorded.
#[derive(Debug)]
pub enum Halt {
    Gone,
    Refused(String),
}

impl From<io::Error> for Halt {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error.message().into())
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gone => "the program ended in the middle of its launch",
            Self::Refused(why) => why,
        })
    }
}

/// A launch whose memory has been read once.
pub struct Started {
    pub launch: Launch,
    module: Arc<LoadedModule>,
    files: Vec<PathBuf>,
    reach: Reach,
    images: Vec<Image>,
}

/// An allocation or a variable as it was before the launch.
struct Image {
    place: Place,
    addresses: Range<u64>,
    chunks: Vec<ContentHash>,
    /// It is a variable that still holds what the module gives it.
    is_initial: bool,
}

/// A launch as the program made it. Its regions have no parts yet.
pub struct Capture {
    pub launch: Launch,
    pub module: Arc<LoadedModule>,
    /// These are the executable and the libraries of its process.
    pub files: Vec<PathBuf>,
    pub regions: Vec<Region>,
    pub pointers: Vec<Pointer>,
    /// This says which memory that cannot be recorded the launch may reach. The pointer to it may be a stale one.
    pub foreign: Option<String>,
    /// Some allocations were too large, and only a part around each pointer was recorded.
    pub is_partial: bool,
    /// A pointer leads into this variable, which in a replay is other memory than the variable itself.
    pub aliased: Option<String>,
}

impl Started {
    pub fn new(
        launch: Launch,
        symbol: &str,
        module: Arc<LoadedModule>,
        files: Vec<PathBuf>,
        recorder: &Recorder,
        gpu: &mut dyn Gpu,
    ) -> Result<Self, Halt> {
        let parsed = module.parsed()?;
        let sizes = module.kernel(symbol).map(|kernel| kernel.parameters.iter().map(|own| own.size as usize));
        if sizes.is_none_or(|sizes| sizes.ne(launch.arguments.iter().map(|argument| argument.0.len()))) {
            return Err(Halt::Refused("the driver and the cubin disagree on its parameters".into()));
        }
        // The address of a function means nothing in another module, and a call to it may never return.
        if cubin::calls_through_pointer(&module.cubin, symbol) {
            return Err(Halt::Refused(
                "it makes virtual calls or calls through pointers, which cannot be recorded".into(),
            ));
        }
        let objects = Data::read(&module.cubin).map(|data| data.all).unwrap_or_default();
        if let Some((name, _)) = objects.iter().find(|(_, object)| object.is_managed) {
            return Err(Halt::Refused(format!("its module has `{name}` in managed memory, which cannot be recorded")));
        }
        if parsed.variables.iter().map(|variable| variable.size).sum::<u64>() > recorder.budget_bytes {
            return Err(Halt::Refused(recorder.over_budget()));
        }
        let mut reach = Reach::from_arguments(&launch.arguments, gpu)?;
        let mut variables = Vec::new();
        let addresses = gpu.variables(parsed.variables.iter().map(|variable| variable.symbol.clone()).collect())?;
        for (variable, address) in parsed.variables.iter().zip(addresses) {
            // The addresses that the loader has put into a variable hold for this one module alone.
            let object = objects.get(&names::of_variable(&variable.symbol)).filter(|object| object.pointers.is_empty());
            let (Some(address), Some(object), 1..) = (address, object, variable.size) else { continue };
            let place = Place::Variable(variable.symbol.clone());
            let mut image = Image::read(place, address..address + variable.size, recorder.folder, gpu)?;
            image.is_initial = image.chunks == initial_chunks(object);
            if !image.is_initial {
                reach.add_variable(&variable.symbol, image.addresses.clone(), gpu)?;
            }
            variables.push(image);
        }
        reach.follow_tables(gpu)?;
        let mut images = Vec::new();
        for range in reach.ranges_within(recorder.budget_bytes)? {
            images.push(Image::read(Place::Address(range.start), range, recorder.folder, gpu)?);
        }
        images.extend(variables);
        Ok(Self { launch, module, files, reach, images })
    }
}

impl Image {
    fn read(place: Place, addresses: Range<u64>, folder: &Folder, gpu: &mut dyn Gpu) -> Result<Self, Halt> {
        let mut image = Self { place, addresses, chunks: vec![], is_initial: false };
        image.chunks = image.read_again(folder, gpu)?;
        Ok(image)
    }

    /// An allocation is filled up to a whole word.
    fn bytes(&self) -> u64 {
        let bytes = self.addresses.end - self.addresses.start;
        if matches!(self.place, Place::Address(_)) { bytes.next_multiple_of(WORD_BYTES) } else { bytes }
    }

    fn read_again(&self, folder: &Folder, gpu: &mut dyn Gpu) -> Result<Vec<ContentHash>, Halt> {
        let Range { start, end } = self.addresses;
        let mut chunks = Vec::new();
        for address in (start..end).step_by(CHUNK_BYTES as usize) {
            let mut chunk = gpu.read(address, CHUNK_BYTES.min(end - address))?;
            chunk.resize(CHUNK_BYTES.min(start + self.bytes() - address) as usize, 0);
            chunks.push(folder.store(&chunk)?);
        }
        Ok(chunks)
    }
}

fn initial_chunks(object: &Object) -> Vec<ContentHash> {
    let mut bytes = object.bytes.to_vec();
    bytes.resize(object.size as usize, 0);
    bytes.chunks(CHUNK_BYTES as usize).map(ContentHash::of_bytes).collect()
}

impl Capture {
    /// A variable that neither the program nor the launch has changed is left out, so that a variant keeps its own.
    pub fn new(started: Started, folder: &Folder, gpu: &mut dyn Gpu) -> Result<Self, Halt> {
        let Started { launch, module, files, reach, images } = started;
        let is_aliased =
            |image: &&Image| reach.pointers.iter().any(|pointer| image.addresses.contains(&pointer.address));
        let aliased = images.iter().filter(is_aliased).find_map(|image| match &image.place {
            Place::Variable(symbol) => Some(names::of_variable(symbol)),
            Place::Address(_) => None,
        });
        let mut regions = Vec::new();
        for image in images {
            let (after, bytes) = (image.read_again(folder, gpu)?, image.bytes());
            if !image.is_initial || after != image.chunks {
                let Image { place, chunks, .. } = image;
                regions.push(Region { place, bytes, start: chunks.clone(), before: chunks, after, parts: vec![] });
            }
        }
        let Reach { pointers, foreign, is_partial, .. } = reach;
        Ok(Self { launch, module, files, regions, pointers, foreign, is_partial, aliased })
    }
}
