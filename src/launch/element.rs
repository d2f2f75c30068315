//! The number types that a kernel takes: their names, layout and bits.

use std::fmt;
use std::str::FromStr;

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::support::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
}

/// Each element's name here, then its names in C++. Those that CUDA's vector types are built on come first.
const NAMES: [(Element, &[&str]); 15] = [
    (Element::Bool, &["bool"]),
    (Element::I8, &["i8", "char", "signed char", "int8_t", "int8"]),
    (Element::U8, &["u8", "uchar", "unsigned char", "uint8_t", "uint8", "byte"]),
    (Element::I16, &["i16", "short", "short int", "int16_t", "int16"]),
    (Element::U16, &["u16", "ushort", "unsigned short", "unsigned short int", "uint16_t", "uint16"]),
    (Element::I32, &["i32", "int", "signed", "signed int", "int32_t", "int32"]),
    (Element::U32, &["u32", "uint", "unsigned", "unsigned int", "uint32_t", "uint32"]),
    (
        Element::I64,
        &["i64", "long", "longlong", "long int", "long long", "long long int", "int64_t", "int64", "ptrdiff_t"],
    ),
    (
        Element::U64,
        &[
            "u64",
            "ulong",
            "ulonglong",
            "unsigned long",
            "unsigned long int",
            "unsigned long long",
            "unsigned long long int",
            "uint64_t",
            "uint64",
            "size_t",
        ],
    ),
    (Element::E4m3, &["e4m3", "f8e4m3", "fp8_e4m3", "__nv_fp8_e4m3"]),
    (Element::E5m2, &["e5m2", "f8e5m2", "fp8_e5m2", "__nv_fp8_e5m2"]),
    (Element::F16, &["f16", "half", "__half", "fp16", "float16", "half_t"]),
    (Element::Bf16, &["bf16", "__nv_bfloat16", "nv_bfloat16", "bfloat16", "bfloat16_t"]),
    (Element::F32, &["f32", "float", "fp32", "float32"]),
    (Element::F64, &["f64", "double", "fp64", "float64"]),
];

impl Element {
    fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, names)| names.contains(&name)).map(|(element, _)| *element)
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::E4m3 | Self::E5m2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The bits of a float's fraction. An integer has none.
    pub fn fraction_bits(self) -> Option<u32> {
        match self {
            Self::E5m2 => Some(2),
            Self::E4m3 => Some(3),
            Self::Bf16 => Some(7),
            Self::F16 => Some(10),
            Self::F32 => Some(23),
            Self::F64 => Some(52),
            _ => None,
        }
    }

    pub fn is_float(self) -> bool {
        self.fraction_bits().is_some()
    }

    /// It is relative, and loose enough for fast math and a reordered sum, and for the narrow types a few steps of rounding.
    pub fn default_tolerance(self) -> f64 {
        match self {
            Self::F64 => 1e-9,
            Self::F32 => 1e-4,
            Self::F16 => 4e-3,
            Self::Bf16 => 2e-2,
            Self::E4m3 => 0.125,
            Self::E5m2 => 0.25,
            _ => 0.0,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The least and the greatest finite value.
    pub fn range(self) -> (f64, f64) {
        let bits = 8 * self.size() as i32;
        let either_way = |most: f64| (-most, most);
        match self {
            Self::Bool => (0.0, 1.0),
            Self::E4m3 => either_way(448.0),
            Self::E5m2 => either_way(57344.0),
            Self::F16 => either_way(f16::MAX.into()),
            Self::Bf16 => either_way(bf16::MAX.into()),
            // What prints as 3.4028235e38 lies a little above the value itself.
            Self::F32 => either_way(3.402_823_5e38),
            Self::F64 => either_way(f64::MAX),
            _ if self.is_signed_integer() => (-2f64.powi(bits - 1), 2f64.powi(bits - 1) - 1.0),
            _ => (0.0, 2f64.powi(bits) - 1.0),
        }
    }

    /// The bits of the value nearest to `value`, of which the low [`Self::size`] bytes count.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::E4m3 => F8E4M3::from_f64(value).to_bits().into(),
            Self::E5m2 => F8E5M2::from_f64(value).to_bits().into(),
            _ => value.round() as i64 as u64,
        }
    }

    /// The bits of each element in `bytes`, which are little-endian.
    pub fn unpack(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks(self.size()).map(|element| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn decode(self, bits: u64) -> f64 {
        let unused = 64 - 8 * self.size();
        match self {
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::E4m3 => F8E4M3::from_bits(bits as u8).to_f64(),
            Self::E5m2 => F8E5M2::from_bits(bits as u8).to_f64(),
            _ if self.is_signed_integer() => ((bits << unused) as i64 >> unused) as f64,
            _ => (bits << unused >> unused) as f64,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(element, _)| element == self).map_or("", |(_, names)| names[0]))
    }
}

/// An element, or one of CUDA's short vectors of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    pub lanes: usize,
}

impl Type {
    pub fn size(self) -> usize {
        self.element.size() * self.lanes
    }

    pub fn align(self) -> usize {
        if self.lanes == 3 { self.element.size() } else { self.size().min(16) }
    }
}

impl FromStr for Type {
    type Err = String;

    /// Takes `f32`, `f32x4`, and C++'s `float`, `float4`, `__half2` and so on.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let name = match name.as_str() {
            "dim3" => "u32x3",
            // These are PyTorch's and CUTLASS's.
            "Half" => "f16",
            "BFloat16" => "bf16",
            "Float8_e4m3fn" | "float_e4m3_t" => "e4m3",
            "Float8_e5m2" | "float_e5m2_t" => "e5m2",
            "cuComplex" | "cuFloatComplex" => "f32x2",
            "cuDoubleComplex" => "f64x2",
            "__nv_fp8x2_e4m3" => "e4m3x2",
            "__nv_fp8x4_e4m3" => "e4m3x4",
            "__nv_fp8x2_e5m2" => "e5m2x2",
            "__nv_fp8x4_e5m2" => "e5m2x4",
            other => other,
        };
        let vector = (1..=4).find_map(|lanes| {
            let stem = name.strip_suffix(char::from(b'0' + lanes as u8))?;
            Some(Self { element: Element::named(stem.strip_suffix('x').unwrap_or(stem))?, lanes })
        });
        Element::named(name).map(|element| Self { element, lanes: 1 }).or(vector).ok_or_else(|| unknown(name))
    }
}

fn unknown(name: &str) -> String {
    let lower = name.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    if mentions(&["texture", "surface", "cudaarray", "function"]) {
        format!("warpdial cannot pass a `{name}`: textures, surfaces and function pointers are not supported")
    } else if mentions(&["fp4", "fp6", "e2m1", "e8m0", "e3m2", "e2m3"]) {
        format!("warpdial has no `{name}`; pass such data packed, as `u8`")
    } else if name.contains('*') || mentions(&["ptr", "pointer", "buffer"]) {
        format!("`{name}` is not a type; for a pointer give the element's type and a `len`, or the type `null`")
    } else if mentions(&["f8", "fp8"]) {
        format!("`{name}` is not a type; the 8-bit floats are `e4m3` and `e5m2`")
    } else {
        let own = NAMES.map(|(_, names)| names[0]);
        let all = NAMES.iter().flat_map(|(_, names)| names.iter().copied()).chain(["struct", "tensor_map", "null"]);
        let hint = text::did_you_mean(name, all);
        let list = format!("; there are {}, vectors such as f32x4, struct, tensor_map and null", own.join(", "));
        format!("`{name}` is not a type{}", if hint.is_empty() { list } else { hint })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { self.element.fmt(f) } else { write!(f, "{}x{}", self.element, self.lanes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_have_cudas_names_sizes_and_alignments() {
        let cases = [
            ("float4", "f32x4", 16, 16),
            ("float3", "f32x3", 12, 4),
            ("double4", "f64x4", 32, 16),
            ("__half2", "f16x2", 4, 4),
            ("__nv_bfloat162", "bf16x2", 4, 4),
            ("unsigned  long long", "u64", 8, 8),
            ("e4m3", "e4m3", 1, 1),
            ("e5m2x4", "e5m2x4", 4, 4),
            ("dim3", "u32x3", 12, 4),
        ];
        for (text, name, size, align) in cases {
            let parsed: Type = text.parse().unwrap();
            assert_eq!((parsed.to_string().as_str(), parsed.size(), parsed.align()), (name, size, align));
        }
        assert!("cudaTextureObject_t".parse::<Type>().unwrap_err().contains("textures"));
    }

    #[test]
    fn values_survive_their_bits() {
        for (element, _) in NAMES {
            let low = if element.range().0 < 0.0 { -3.0 } else { 0.0 };
            for value in [low, 1.0] {
                assert_eq!(element.decode(element.encode(value)), value, "{element}");
            }
        }
        assert_eq!([Element::F16, Element::Bf16, Element::E4m3].map(|e| e.encode(1.0)), [0x3c00, 0x3f80, 0x38]);
    }
}
