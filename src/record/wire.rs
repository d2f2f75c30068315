//! All that the injected library and warpdial say to each other. This file is compiled into both.
//!
//! The library sends [`Event`]s. It waits for an [`Order`] after [`Event::Kernel`], and answers [`Question`]s after
//! [`Event::Before`] and [`Event::After`]. Both come from one build, so there is no version.

use std::io::{self, Read, Write};

/// These variables hold the folder of warpdial's socket, and the path of CUPTI.
pub const FOLDER_VARIABLE: &str = "WARPDIAL_INJECTED_FOLDER";
pub const CUPTI_VARIABLE: &str = "WARPDIAL_INJECTED_CUPTI";

/// A socket's path has room for about 100 bytes, so it is reached through a descriptor of its folder.
pub fn socket_in(folder: &std::fs::File) -> String {
    format!("/proc/self/fd/{}/socket", std::os::fd::AsRawFd::as_raw_fd(folder))
}

pub trait Wire: Sized {
    fn put(&self, to: &mut dyn Write) -> io::Result<()>;
    fn take(from: &mut dyn Read) -> io::Result<Self>;

    fn send(&self, to: &mut dyn Write) -> io::Result<()> {
        self.put(to)?;
        to.flush()
    }
}

/// Bytes, which cross in one piece.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $of:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $of,)* }

        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                $(self.$field.put(to)?;)*
                Ok(())
            }

            fn take(from: &mut dyn Read) -> io::Result<Self> {
                Ok(Self { $($field: Wire::take(from)?,)* })
            }
        }
    )*};
}

macro_rules! enums {
    ($($name:ident { $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $of:ty),* })?,)* })*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $of),* })?,)* }

        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                match self {$(
                    Self::$variant $({ $($field),* })? => {
                        stringify!($variant).to_owned().put(to)?;
                        $($($field.put(to)?;)*)?
                    }
                )*}
                Ok(())
            }

            fn take(from: &mut dyn Read) -> io::Result<Self> {
                match String::take(from)?.as_str() {
                    $(stringify!($variant) => Ok(Self::$variant $({ $($field: Wire::take(from)?),* })?),)*
                    _ => Err(io::ErrorKind::InvalidData.into()),
                }
            }
        }
    )*};
}

enums! {
    Event {
        /// The reply is a [`Setup`].
        Hello { process: u32 },
        /// CUPTI cannot be used, and the library does nothing more.
        Unusable { why: String },
        ModuleLoaded { module: u32, cubin: Bytes },
        /// The library has learnt the module's handle.
        ModuleKnown { module: u32, handle: u64, ptx: Option<Bytes> },
        ModuleUnloaded { module: u32 },
        /// A function is about to be launched for the first time.
        Kernel { symbol: String, module_handle: u64 },
        /// The GPU is at rest, and the launch is next.
        Before { launch: Launch },
        /// The launch has ended.
        After,
        /// A launch was not recorded, or not replaced.
        Missed { kernel: u32, why: String },
        /// These count what has happened since the last such event.
        Tallies { tallies: Vec<Tally> },
        Goodbye,
    }

    Question {
        /// The answer is an optional [`Allocation`] for each.
        Locate { addresses: Vec<u64> },
        /// The answer is an optional address for each variable of the kernel's module.
        Variables { symbols: Vec<String> },
        /// The answer is optional [`Bytes`].
        Read { address: u64, bytes: u64 },
        /// There are no more, and the launch's end is to be reported.
        Proceed,
        /// There are no more on this launch.
        Leave,
    }

    Memory {
        Device,
        Host,
        Managed,
        Peer,
    }
}

structs! {
    Setup {
        records: bool,
        skip: u64,
        /// The program is held for at most this long until the GPU comes to rest.
        patience_ms: u64,
    }

    Order {
        /// warpdial numbers the kernels, alike for all processes.
        kernel: u32,
        is_recorded: bool,
        replacement: Option<Replacement>,
    }

    Shape {
        grid: [u32; 3],
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
        shared_bytes: u32,
    }

    Launch {
        kernel: u32,
        shape: Shape,
        cooperative: bool,
        /// This is the share of L1 that the program wants as shared memory, in percent.
        carveout: Option<u32>,
        stack_bytes: u64,
        /// These are the numbers of its other attributes.
        attributes: Vec<u32>,
        arguments: Vec<Bytes>,
        gpu_uuid: Bytes,
        triton_cache: Option<String>,
    }

    Tally {
        /// It is unknown for a launch by a graph.
        kernel: Option<u32>,
        /// This is the name under which the GPU ran them.
        symbol: String,
        /// So many launches were seen being made, and so many ended on the GPU.
        launched: u64,
        timed: u64,
        nanoseconds: u64,
        /// So many of those that were made had the replacement put in.
        swapped: u64,
    }

    Replacement {
        cubin: Bytes,
        symbol: String,
        variables: Vec<SharedVariable>,
        constants: Vec<Constant>,
        /// The variant's code takes no other block.
        required_block: Option<[u32; 3]>,
        reshape: Option<Reshape>,
    }

    /// A variable of the program's module, whose address goes into these places of the variant's cubin.
    SharedVariable {
        original: String,
        slots: Vec<AddressSlot>,
    }

    AddressSlot {
        at: u64,
        addend: u64,
    }

    /// A `__constant__` variable that the program's module and the variant's each have their own of.
    Constant {
        original: String,
        own: String,
        bytes: u64,
    }

    /// Another shape or other scalars, which hold only for the launch that they were worked out for.
    Reshape {
        from: Shape,
        to: Shape,
        expected: Vec<ArgumentBytes>,
        patches: Vec<ArgumentBytes>,
    }

    ArgumentBytes {
        argument: u32,
        at: u32,
        bytes: Bytes,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub start: u64,
    pub bytes: u64,
    pub memory: Memory,
}

impl Wire for Allocation {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.start.put(to)?;
        self.bytes.put(to)?;
        self.memory.put(to)
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok(Self { start: Wire::take(from)?, bytes: Wire::take(from)?, memory: Wire::take(from)? })
    }
}

impl Wire for u64 {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        to.write_all(&self.to_le_bytes())
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes)?;
        Ok(Self::from_le_bytes(bytes))
    }
}

impl Wire for u32 {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        u64::from(*self).put(to)
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok(u64::take(from)? as Self)
    }
}

impl Wire for bool {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        u64::from(*self).put(to)
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok(u64::take(from)? != 0)
    }
}

impl Wire for [u32; 3] {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.iter().try_for_each(|size| size.put(to))
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok([u32::take(from)?, u32::take(from)?, u32::take(from)?])
    }
}

impl Wire for Bytes {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        (self.0.len() as u64).put(to)?;
        to.write_all(&self.0)
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        let mut bytes = vec![0; u32::take(from)? as usize];
        from.read_exact(&mut bytes)?;
        Ok(Self(bytes))
    }
}

impl Wire for String {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        Bytes(self.as_bytes().into()).put(to)
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok(Self::from_utf8_lossy(&Bytes::take(from)?.0).into())
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.is_some().put(to)?;
        self.iter().try_for_each(|value| value.put(to))
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        Ok(if bool::take(from)? { Some(T::take(from)?) } else { None })
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        self.iter().try_for_each(|item| item.put(to))
    }

    fn take(from: &mut dyn Read) -> io::Result<Self> {
        (0..u64::take(from)?).map(|_| T::take(from)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_arrives_as_it_was_sent_or_not_at_all() {
        let shape = Shape { grid: [1, 2, 3], block: [4, 5, 6], cluster: Some([2, 1, 1]), shared_bytes: 7 };
        let launch = Launch { shape, arguments: vec![Bytes(vec![1, 2]), Bytes(vec![])], ..Launch::default() };
        let (event, mut bytes) = (Event::Before { launch }, Vec::new());
        event.send(&mut bytes).unwrap();
        assert_eq!(Event::take(&mut &bytes[..]).unwrap(), event);
        for length in 0..bytes.len() {
            assert!(Event::take(&mut &bytes[..length]).is_err());
        }
    }
}
