//! From a command that runs `sh` somewhere to a relay that runs there. assets/via.sh is the other half.
//!
//! The script goes through the input, and not the arguments, since `ssh` hands those to a shell and `srun` does not.

use std::io::{BufRead, Write};

use super::event::Transfer;
use super::frame::{self, Item, MARK};
use crate::gpu::protocol::VERSION;
use crate::support::{files, own_program, text};

pub const SHELL: &str = "sh";
const SCRIPT: &str = include_str!("../../../assets/via.sh");
const PART_BYTES: usize = 1 << 16;

/// Two programs can work together if they give the same.
pub fn release() -> String {
    format!("warpdial {}, protocol {VERSION}", env!("CARGO_PKG_VERSION"))
}

/// Why a link came to its end.
pub enum Break {
    /// The command's output has ended, and its status and its last words say why.
    Ended,
    /// These words follow the command's name.
    Because(String),
}

/// Returns once the relay runs. `on_line` gets what else the command prints, and `on_part` how much of this program
/// has been sent.
pub fn shake_hands(
    input: &mut impl Write,
    output: &mut impl BufRead,
    patience_s: u64,
    on_line: &dyn Fn(String),
    on_part: &dyn Fn(&mut Transfer, u64),
) -> Result<(), Break> {
    let unreadable = |error| Break::Because(format!("cannot be sent this program: {}", files::reason(&error)));
    let program = own_program::map().map_err(unreadable)?;
    let (build, bytes) = (own_program::build_id().to_string(), program.bytes().len().to_string());
    let machine = format!("Linux {}", std::env::consts::ARCH);
    let call = text::shell_line(["serve", &release(), &build, &bytes, &machine, &patience_s.to_string()]);
    let script = format!("{SCRIPT}{call}; exit\n");
    // A command that reads nothing ends soon, and says why on its way.
    let _ = input.write_all(script.as_bytes());

    let mut has_sent = false;
    loop {
        let signal = match frame::read::<()>(output).map_err(|_| Break::Ended)? {
            Item::Signal(signal) => signal,
            // A terminal echoes what it is sent.
            Item::Foreign(line) if script.lines().any(|own| line == own || own.len() > 1 && line.ends_with(own)) => {
                continue;
            }
            Item::Foreign(line) if line.contains(MARK) => return Err(garbled()),
            Item::Foreign(line) => {
                on_line(line);
                continue;
            }
            Item::Frame(()) => return Err(garbled()),
        };
        match signal.split_once(' ').unwrap_or((&signal, "")) {
            ("ready", _) => return Ok(()),
            ("send", _) if !has_sent => {
                has_sent = true;
                send_program(input, program.bytes(), on_part);
            }
            ("unfit", why) => return Err(unfit(why)),
            ("terminal", _) => {
                let why =
                    "gives its program a terminal, which cannot carry data; leave out its -t, --pty or --unbuffered";
                return Err(Break::Because(why.into()));
            }
            _ => return Err(garbled()),
        }
    }
}

fn send_program(input: &mut impl Write, program: &[u8], on_part: &dyn Fn(&mut Transfer, u64)) {
    let mut transfer = Transfer::new("warpdial".into(), program.len() as u64);
    for (index, part) in program.chunks(PART_BYTES).enumerate() {
        on_part(&mut transfer, (index * PART_BYTES) as u64);
        if input.write_all(part).is_err() {
            return;
        }
    }
}

fn unfit(why: &str) -> Break {
    let why = if why.is_empty() { "it ends without a word" } else { why };
    Break::Because(format!(
        "leads to a machine where this binary cannot run ({why}); install the same release there ({}), on the PATH \
         that the command gets",
        release()
    ))
}

pub fn garbled() -> Break {
    let why = "does not pass data on unchanged; it must run one copy of its program, with no labels on the output \
               (for srun, --ntasks=1 and no --label), and nothing else may write there meanwhile";
    Break::Because(why.into())
}
