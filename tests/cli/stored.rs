//! Files that the first release stored, which must keep opening whole.

use crate::harness::Sandbox;

/// Puts a sweep where the first release saved those of `source`.
pub fn restore_sweep(sandbox: &Sandbox, source: &str, sweep: &str) {
    let hash = blake3::hash(sandbox.path(source).as_os_str().as_encoded_bytes()).to_hex();
    sandbox.write(&format!("../data/sweeps/{source}-{}/2026-12-25T145547.023Z.json", &hash[..8]), sweep);
}
