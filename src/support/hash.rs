//! A hash that stands for some content.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Equal for equal content, on any machine. It is written as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContentHash(u128);

impl ContentHash {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// The hash of the serialised `value`, which must hold no map whose order is left to chance.
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = blake3::Hasher::new();
        rmp_serde::encode::write(&mut hasher, value).expect("only plain data is hashed");
        hasher.finalize().into()
    }
}

impl From<blake3::Hash> for ContentHash {
    fn from(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:032x}", self.0))
    }
}

impl Serialize for ContentHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ContentHash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        u128::from_str_radix(&digits, 16).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_written_as_the_start_of_its_blake3_and_read_back() {
        let hash = ContentHash::of_bytes(b"");
        let written = serde_json::to_string(&hash).unwrap();
        assert_eq!(written, "\"af1349b9f5f9a1a6a0404dea36dcc949\"");
        assert_eq!(serde_json::from_str::<ContentHash>(&written).unwrap(), hash);
    }
}
