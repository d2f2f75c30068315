//! Finds the elements in a `.npy`, safetensors or raw file, from its header alone.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use safetensors::tensor::Metadata;
use serde::{Deserialize, Serialize};

use crate::launch::Element;
use crate::support::files::{self, Stamp};
use crate::support::text;

/// The limit of the safetensors format itself.
const LARGEST_HEADER: u64 = 100_000_000;

/// Each element with its names in NumPy and in safetensors. NumPy stores what it has no type for as raw bytes.
const TYPES: [(Element, &[&str]); 15] = [
    (Element::Bool, &["b1", "BOOL"]),
    (Element::I8, &["i1", "I8"]),
    (Element::U8, &["u1", "U8"]),
    (Element::I16, &["i2", "I16"]),
    (Element::U16, &["u2", "U16"]),
    (Element::I32, &["i4", "I32"]),
    (Element::U32, &["u4", "U32"]),
    (Element::I64, &["i8", "I64"]),
    (Element::U64, &["u8", "U64"]),
    (Element::F16, &["f2", "F16"]),
    (Element::F32, &["f4", "F32"]),
    (Element::F64, &["f8", "F64"]),
    (Element::Bf16, &["V2", "u2", "BF16"]),
    (Element::E4m3, &["V1", "u1", "F8_E4M3"]),
    (Element::E5m2, &["V1", "u1", "F8_E5M2"]),
];

/// A stretch of a file, as that file was when it was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub path: PathBuf,
    pub bytes: u64,
    start: u64,
    stamp: Option<Stamp>,
}

impl Extent {
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let read = File::open(&self.path).and_then(|file| file.read_exact_at(bytes, self.start + offset));
        read.map_err(|e| io::Error::other(format!("cannot read {}: {}", files::short(&self.path), files::reason(&e))))
    }
}

/// Where a format keeps its elements, and its name for their type.
struct Header {
    start: u64,
    bytes: u64,
    stored: Option<String>,
}

pub fn locate(path: &Path, tensor: Option<&str>, element: Element) -> Result<Extent, String> {
    let find = || -> Result<Extent, String> {
        let io = |error: io::Error| files::reason(&error);
        // Opening a FIFO would block.
        let size = fs::metadata(path).map_err(io).map(|metadata| metadata.is_file().then_some(metadata.len()))?;
        let size = size.ok_or("it is not a regular file")?;
        let mut file = File::open(path).map_err(io)?;
        let mut magic = [0; 6];
        let is_npy = file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x93NUMPY";
        let Header { start, bytes, stored } = match path.extension().and_then(|ending| ending.to_str()) {
            Some("npz" | "pt" | "pth") => return Err("it is an archive; save the array as .npy or safetensors".into()),
            Some("csv" | "txt" | "json") => return Err("it is text; save the array as .npy or safetensors".into()),
            ending if ending == Some("safetensors") || tensor.is_some() => safetensors(&mut file, tensor)?,
            ending if ending == Some("npy") || is_npy => npy(&mut file)?,
            _ => Header { start: 0, bytes: size, stored: None },
        };
        if let Some(stored) = stored {
            check_type(&stored, element)?;
        }
        if start.saturating_add(bytes) > size {
            return Err(format!("it is cut short: {size} bytes of {}", start.saturating_add(bytes)));
        }
        if !bytes.is_multiple_of(element.size() as u64) {
            return Err(format!("its {bytes} bytes are not a whole number of {element} elements"));
        }
        Ok(Extent { path: std::path::absolute(path).map_err(io)?, bytes, start, stamp: Stamp::of(path) })
    };
    find().map_err(|why| format!("cannot use {}: {why}", files::short(path)))
}

fn check_type(stored: &str, element: Element) -> Result<(), String> {
    let fitting: Vec<_> = TYPES.iter().filter(|(_, names)| names.contains(&stored)).map(|(fits, _)| *fits).collect();
    let held = fitting.first().map_or(stored.into(), Element::to_string);
    let mismatch = || format!("it holds {held}, and the argument is {element}; convert the file, or change `type`");
    if fitting.contains(&element) { Ok(()) } else { Err(mismatch()) }
}

fn npy(file: &mut File) -> Result<Header, String> {
    let header = npyz::NpyHeader::from_reader(&mut *file).map_err(|_| "it is not a whole .npy file")?;
    let npyz::DType::Plain(stored) = header.dtype() else { return Err("it holds records, not numbers".into()) };
    if stored.endianness() == npyz::Endianness::Big {
        return Err("it is big-endian; save it with a little-endian dtype".into());
    }
    if header.order() == npyz::Order::Fortran && header.shape().iter().filter(|&&size| size > 1).count() > 1 {
        return Err("it is in Fortran order; save `np.ascontiguousarray` of it, or of its transpose".into());
    }
    Ok(Header {
        start: file.stream_position().map_err(|error| files::reason(&error))?,
        bytes: header.shape().iter().fold(stored.size_field(), |all, &size| all.saturating_mul(size)),
        stored: Some(format!("{}{}", stored.type_char().to_str(), stored.size_field())),
    })
}

fn safetensors(file: &mut File, tensor: Option<&str>) -> Result<Header, String> {
    const DAMAGED: &str = "it is not a whole safetensors file";
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| DAMAGED)?;
    let length = u64::from_le_bytes(length).min(LARGEST_HEADER);
    let metadata: Metadata = serde_json::from_reader(io::BufReader::new(file.take(length))).map_err(|_| DAMAGED)?;
    let names = metadata.offset_keys();
    let name = tensor.or(names.first().filter(|_| names.len() == 1).map(String::as_str));
    let info = name.and_then(|name| metadata.info(name)).ok_or_else(|| {
        let list = text::clip(&names.join(", "), 200).into_owned();
        match name {
            Some(name) => format!("it has no tensor `{name}`; it has {list}"),
            None => format!("say which of its tensors with `tensor = \"NAME\"`: {list}"),
        }
    })?;
    let (from, to) = info.data_offsets;
    Ok(Header {
        start: (8 + length).saturating_add(from as u64),
        bytes: to.saturating_sub(from) as u64,
        stored: Some(format!("{:?}", info.dtype)),
    })
}
