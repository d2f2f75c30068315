//! Which of a binary's images a GPU would load, and taking those out of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Binary, Fatbin, Image, ImageKind};
use crate::asm::cubin::{self, Origin};
use crate::asm::{Kernel, ptx};
use crate::support::arch::{Arch, Features};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// The code of one fatbin for one target. It has a cubin or PTX, or both.
#[derive(Clone)]
pub struct Images<'a> {
    pub fatbin: &'a Fatbin,
    pub arch: Arch,
    pub cubin: Option<&'a Image>,
    pub ptx: Option<&'a Image>,
}

/// The same, unpacked.
#[derive(Debug)]
pub struct Extract {
    pub file: PathBuf,
    /// Its file and its place there, for a message.
    pub place: String,
    pub arch: Arch,
    pub cubin: Option<Vec<u8>>,
    /// What the cubin says of how it was made.
    pub origin: Origin,
    pub ptx: Option<String>,
    /// The cubin was made of this very PTX, as far as can be told. That for an older target may be another program.
    pub is_made_of_ptx: bool,
    /// The PTX was inside the cubin, where it has lost its source lines.
    pub lacks_lines: bool,
    /// The flags with which ptxas made the cubin, as far as they are recorded.
    pub ptxas_flags: String,
}

impl Binary {
    /// The targets for which some fatbin has an image of this kind.
    pub fn targets(&self, kind: ImageKind) -> BTreeSet<Arch> {
        let images = self.fatbins.iter().flat_map(|fatbin| &fatbin.images);
        images.filter(|image| image.kind == kind).map(|image| image.arch).collect()
    }

    /// The target to read where the user names none: the GPU's if it can load a cubin, else the default one if there is
    /// code for that, else the newest.
    pub fn default_target(&self, gpu: impl FnOnce() -> Option<Arch>) -> Result<Arch> {
        let cubins = self.targets(ImageKind::Cubin);
        // Asking for the GPU takes time, so that is left out where there is nothing to choose.
        if cubins.len() != 1
            && let Some(gpu) = gpu()
            && self
                .fatbins
                .iter()
                .filter_map(|fatbin| fatbin.images_for(gpu))
                .any(|images| images.cubin.is_some() || cubins.is_empty())
        {
            return Ok(gpu);
        }
        let targets = if cubins.is_empty() { self.targets(ImageKind::Ptx) } else { cubins.clone() };
        match targets.into_iter().max_by_key(|target| (target.number == Arch::DEFAULT.number, *target)) {
            // PTX lives on in later GPUs.
            Some(old) if cubins.is_empty() && old.assembles_for(Arch::DEFAULT) => Ok(Arch::DEFAULT),
            Some(target) => Ok(target),
            None => {
                let why = "it has only code for link-time optimisation, which is not readable; open the linked binary";
                Err(Error::input(why).at(&self.path, None))
            }
        }
    }

    /// Every target by its name, for a message.
    pub fn target_names(&self) -> String {
        let cubins = self.targets(ImageKind::Cubin).into_iter().map(|arch| arch.to_string());
        let ptx = self.targets(ImageKind::Ptx).into_iter().map(Arch::virtual_name);
        cubins.chain(ptx).collect::<Vec<_>>().join(", ")
    }
}

impl Fatbin {
    /// As the driver does, this takes the newest cubin that runs on `gpu`, and otherwise the newest PTX that does.
    pub fn images_for(&self, gpu: Arch) -> Option<Images<'_>> {
        let newest = |kind: ImageKind, fits: &dyn Fn(Arch) -> bool| {
            self.images.iter().filter(|image| image.kind == kind && fits(image.arch)).max_by_key(|image| image.arch)
        };
        if let Some(cubin) = newest(ImageKind::Cubin, &|own| own.runs_on(gpu)) {
            let ptx = newest(ImageKind::Ptx, &|own| own.assembles_for(cubin.arch));
            return Some(Images { fatbin: self, arch: cubin.arch, cubin: Some(cubin), ptx });
        }
        let ptx = newest(ImageKind::Ptx, &|own| own.assembles_for(gpu.exact()))?;
        let arch = Arch { features: gpu.features.max(ptx.arch.features), ..gpu };
        Some(Images { fatbin: self, arch, cubin: None, ptx: Some(ptx) })
    }

    pub fn has_cubin(&self) -> bool {
        self.images.iter().any(|image| image.kind == ImageKind::Cubin)
    }

    /// `error`, saying that it is about this fatbin.
    pub fn blame(&self, mut error: Error) -> Error {
        if !self.member.is_empty()
            && let Some(first) = error.diagnostics.first_mut()
        {
            first.message = format!("in {}: {}", self.member, first.message);
        }
        error.at(&self.file, None)
    }
}

impl Images<'_> {
    /// Its kernels, with their names and nothing else.
    pub fn kernel_names(&self) -> Result<Vec<Kernel>> {
        let symbols = match (self.cubin, self.ptx) {
            (Some(cubin), _) => cubin.unpack().and_then(|bytes| cubin::kernel_symbols(&bytes)),
            (None, Some(image)) => ptx_text(image).map(|text| ptx::kernel_symbols(&text)),
            (None, None) => Ok(vec![]),
        };
        Ok(symbols.map_err(|error| self.fatbin.blame(error))?.into_iter().map(Kernel::named).collect())
    }

    /// The PTX that the cubin was made of, if the binary has it.
    pub fn ptx_of_cubin(&self) -> Result<Option<String>> {
        let extract = self.extract()?;
        Ok(if extract.is_made_of_ptx { extract.ptx } else { None })
    }

    pub fn extract(&self) -> Result<Extract> {
        self.unpack().map_err(|error| self.fatbin.blame(error))
    }

    fn unpack(&self) -> Result<Extract> {
        let cubin = self.cubin.map(Image::unpack).transpose()?;
        let mut origin = cubin.as_deref().map(Origin::read).transpose()?.unwrap_or_default();
        let beside = self.ptx.filter(|ptx| ptx.arch == self.arch || origin.ptx.is_none());
        let ptx = match beside {
            Some(image) => Some(ptx_text(image)?),
            None => origin.ptx.take(),
        };
        Ok(Extract {
            file: self.fatbin.file.clone(),
            place: self.fatbin.place(),
            arch: cubin.as_deref().map(cubin::target).transpose()?.map_or(self.arch, |own| self.arch_with(own)),
            ptxas_flags: origin.ptxas_flags.clone().or(self.ptx.map(|ptx| ptx.ptxas_flags.clone())).unwrap_or_default(),
            is_made_of_ptx: beside.is_none_or(|ptx| ptx.arch == self.arch),
            lacks_lines: beside.is_none(),
            cubin,
            origin,
            ptx,
        })
    }

    /// Only a fatbin tells that a cubin is for a family, and not every fatbin that it is for one exact GPU.
    pub fn arch_with(&self, of_cubin: Arch) -> Arch {
        if of_cubin.features == Features::Exact { of_cubin } else { self.arch }
    }
}

fn ptx_text(image: &Image) -> Result<String> {
    let bytes = image.unpack()?;
    Ok(files::decode(&bytes[..memchr::memchr(0, &bytes).unwrap_or(bytes.len())]))
}
