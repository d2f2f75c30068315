//! Finds the elements in a `.npy`, safetensors or raw file.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use safetensors::tensor::Metadata;

use crate::launch::{Blob, Element};
use crate::support::{files, text};

/// This is the limit of the safetensors format itself.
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

/// Where a format keeps its elements, and its name for their type.
struct Header {
    start: u64,
    bytes: u64,
    stored: Option<String>,
}

/// The elements of a file, or of one `tensor` in it. An error is a whole message.
pub fn locate(path: &Path, tensor: Option<&str>, element: Element) -> Result<Blob, String> {
    find_elements(path, tensor, element).map_err(|why| format!("cannot use {}: {why}", files::short(path)))
}

fn find_elements(path: &Path, tensor: Option<&str>, element: Element) -> Result<Blob, String> {
    let reason = |error: io::Error| files::reason(&error);
    let metadata = fs::metadata(path).map_err(reason)?;
    // Opening a FIFO would block.
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let size = metadata.len();
    let mut file = File::open(path).map_err(reason)?;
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
    Blob::in_file(path, start, bytes).map_err(reason)
}

fn check_type(stored: &str, element: Element) -> Result<(), String> {
    let fitting: Vec<_> = TYPES.iter().filter(|(_, names)| names.contains(&stored)).map(|(fits, _)| *fits).collect();
    if fitting.contains(&element) {
        return Ok(());
    }
    let held = fitting.first().map_or(stored.into(), Element::to_string);
    Err(format!("it holds {held}, and the argument is {element}; convert the file, or change `type`"))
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
    let list = text::clip(&names.join(", "), 200).into_owned();
    let name = match (tensor, &names[..]) {
        (Some(name), _) => name,
        (None, [only]) => only,
        (None, _) => return Err(format!("say which of its tensors with `tensor = \"NAME\"`: {list}")),
    };
    let info = metadata.info(name).ok_or_else(|| format!("it has no tensor `{name}`; it has {list}"))?;
    let (from, to) = info.data_offsets;
    Ok(Header {
        start: (8 + length).saturating_add(from as u64),
        bytes: to.saturating_sub(from) as u64,
        stored: Some(info.dtype.to_string()),
    })
}
