//! Stores the cubins that ran. CUPTI gives only those, so their PTX is looked for where the program took them from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::asm::ptx;
use crate::binary::{Binary, ImageKind, Images};
use crate::launch::recording;
use crate::record::{Capture, Folder};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;
use crate::support::{files, pool};

/// A fatbin pads each image by less than this.
const PADDING_BYTES: u64 = 64;

/// Gives Triton's IR for each module that Triton has made. Each capture comes with its kernel's symbol.
pub fn store<'a>(
    folder: &Folder,
    captures: impl Iterator<Item = (&'a Capture, &'a str)>,
) -> BTreeMap<ContentHash, Result<Option<String>>> {
    let distinct: BTreeMap<_, _> = captures.map(|capture| (capture.0.module.hash, capture)).collect();
    let captures = Vec::from_iter(distinct.into_values());
    let paths: BTreeSet<_> = captures.iter().flat_map(|(capture, _)| &capture.files).collect();
    let opened = pool::map(&Vec::from_iter(paths), |path| Binary::open(path).ok());
    let binaries: Vec<_> = opened.into_iter().flatten().collect();
    let stored = pool::map(&captures, |(capture, symbol)| store_one(folder, capture, symbol, &binaries));
    captures.iter().map(|(capture, _)| capture.module.hash).zip(stored).collect()
}

fn store_one(folder: &Folder, capture: &Capture, symbol: &str, binaries: &[Binary]) -> Result<Option<String>> {
    let module = &capture.module;
    let path = recording::module_path(&folder.path, module.hash);
    files::write_atomically(&path, &module.cubin)?;
    if let Some(cached) = in_triton_cache(capture, symbol) {
        for suffix in ["ptx", "json"] {
            if let Ok(bytes) = files::read(&cached.with_extension(suffix)) {
                files::write_atomically(&path.with_extension(suffix), &bytes)?;
            }
        }
        return Ok(files::read_text(&cached.with_extension("ttir")).ok());
    }
    if let Some(ptx) = module.ptx.get().map(|ptx| files::decode(ptx)).or_else(|| ptx_among(binaries, capture)) {
        files::write_atomically(&path.with_extension("ptx"), ptx.as_bytes())?;
    }
    Ok(None)
}

/// The very same cubin among those that Triton has kept for itself or for Inductor.
fn in_triton_cache(capture: &Capture, symbol: &str) -> Option<PathBuf> {
    static USUAL: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let home = std::env::var_os("TRITON_HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
        let is_inductor_cache = |path: &PathBuf| files::name(path).starts_with("torchinductor_");
        let named = std::env::var_os("TORCHINDUCTOR_CACHE_DIR").map(PathBuf::from);
        let of_inductor = files::children(&std::env::temp_dir()).into_iter().filter(is_inductor_cache).chain(named);
        of_inductor
            .flat_map(|cache| files::children(&cache.join("triton")))
            .chain([home.join(".triton/cache")])
            .collect()
    });
    let named = capture.launch.triton_cache.as_ref().map(PathBuf::from);
    let entries = named.iter().chain(&*USUAL).flat_map(|cache| files::children(cache));
    let mut cubins = entries.map(|entry| entry.join(format!("{symbol}.cubin")));
    cubins.find(|path| files::read(path).is_ok_and(|bytes| bytes == *capture.module.cubin))
}

/// The PTX beside the same cubin in a fatbin, or else that from which the driver must have made it.
fn ptx_among(binaries: &[Binary], capture: &Capture) -> Option<String> {
    let (cubin, module) = (&capture.module.cubin, capture.module.parsed().ok()?);
    let size = cubin.len() as u64;
    let is_same = |image: &crate::binary::Image| {
        image.size().abs_diff(size) < PADDING_BYTES
            && image.unpack().is_ok_and(|bytes| bytes.iter().zip(cubin.iter()).all(|(a, b)| a == b))
    };
    let mut with_ptx: Vec<Images> = Vec::new();
    for binary in binaries {
        // A library that has some cubins for this GPU is not searched for PTX alone, of which it may have gigabytes.
        let has_cubins = binary.targets(ImageKind::Cubin).iter().any(|own| own.runs_on(module.arch));
        let all = binary.fatbins.iter().filter_map(|fatbin| fatbin.images_for(module.arch));
        with_ptx.extend(all.filter(|images| images.ptx.is_some() && (images.cubin.is_some() || !has_cubins)));
    }
    if let Some(images) = with_ptx.iter().find(|images| images.cubin.is_some_and(is_same)) {
        return images.ptx_of_cubin().ok()?;
    }
    let symbols: BTreeSet<_> = module.kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
    let texts = with_ptx.iter().filter(|images| images.cubin.is_none()).filter_map(|images| images.extract().ok()?.ptx);
    let mut fitting: BTreeSet<_> =
        texts.filter(|text| BTreeSet::from_iter(ptx::kernel_symbols(text)) == symbols).collect();
    if fitting.len() == 1 { fitting.pop_first() } else { None }
}
