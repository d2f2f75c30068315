//! What crosses a link: lines of text, and the messages of several workers in frames.
//!
//! The streams are not ours alone. A login prints its banner there, and `srun` holds output back until a line ends. So
//! each frame is announced by a line of its own, has a checksum, and ends a line.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::gpu::protocol::{Reply, Request};
use crate::support::hash::ContentHash;

/// Every line of warpdial's own starts with this. assets/via.sh writes it too.
pub const MARK: &str = "warpdial-via ";
const FRAME: &str = "frame ";
const LONGEST_LINE: u64 = 4096;

pub type WorkerId = u32;

/// A sender borrows its request, which `R` allows.
#[derive(Serialize, Deserialize)]
pub enum ToRelay<R = Request> {
    Start(WorkerId),
    Ask(WorkerId, R),
    End(WorkerId),
    /// The relay gives the number back.
    Ping(u64),
}

#[derive(Serialize, Deserialize)]
pub enum FromRelay {
    Reply(WorkerId, Reply),
    /// The worker is gone. `status` is as `wait` gave it, and `said` the end of its standard error.
    Died {
        worker: WorkerId,
        status: i32,
        said: String,
    },
    /// The relay cannot go on, for this reason.
    Failed(String),
    Pong(u64),
    /// It comes every second, since a ping can be stuck for long behind an upload.
    Alive,
}

pub enum Item<T> {
    /// Someone else has written this line.
    Foreign(String),
    /// These words followed the mark.
    Signal(String),
    Frame(T),
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let body = rmp_serde::to_vec_named(message).expect("messages are plain data");
    let head = format!("\n{MARK}{FRAME}{} {}\n", body.len(), ContentHash::of_bytes(&body));
    [head.as_bytes(), &body, b"\n"].concat()
}

pub fn write(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&encode(message))?;
    stream.flush()
}

/// The next line that is not empty, without its end.
pub fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    loop {
        let mut line = Vec::new();
        if stream.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if !line.trim_ascii().is_empty() {
            return Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
        }
    }
}

/// A frame that has been tampered with is `InvalidData`.
pub fn read<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<Item<T>> {
    let line = read_line(stream)?;
    let Some(signal) = line.strip_prefix(MARK) else { return Ok(Item::Foreign(line)) };
    let Some(head) = signal.strip_prefix(FRAME) else { return Ok(Item::Signal(signal.into())) };
    let (length, sum) = head.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
    let length = length.parse().map_err(|_| io::ErrorKind::InvalidData)?;
    let mut body = Vec::new();
    if (stream.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    if ContentHash::of_bytes(&body).to_string() != sum {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(Item::Frame(rmp_serde::from_slice(&body).map_err(|_| io::ErrorKind::InvalidData)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_between_frames_is_told_from_them() {
        let bytes = [b"motd without an end", &encode(&"a\nb")[..], b"\xff late\r\n", &encode(&"c")].concat();
        let mut stream = &bytes[..];
        let mut next = || match read::<String>(&mut stream) {
            Ok(Item::Foreign(line)) => format!("foreign {line}"),
            Ok(Item::Signal(words) | Item::Frame(words)) => words,
            Err(error) => error.kind().to_string(),
        };
        let expected = ["foreign motd without an end", "a\nb", "foreign \u{fffd} late", "c", "unexpected end of file"];
        assert_eq!([(); 5].map(|()| next()), expected);
    }

    #[test]
    fn no_damaged_or_cut_frame_is_believed() {
        let whole = encode(&vec![1.5, 2.5]);
        for at in 1..whole.len() - 1 {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            for mut stream in [&damaged[..], &whole[..at]] {
                assert!(!matches!(read::<Vec<f64>>(&mut stream), Ok(Item::Frame(_))), "byte {at}");
            }
        }
    }
}
