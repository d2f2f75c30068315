//! The keys under which the answers of this machine's driver are remembered.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::stubs;
use crate::support::cache::CacheKey;
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;

pub struct MemoKeys {
    pub inventory: CacheKey,
    pub target: CacheKey,
    pub driver_release: CacheKey,
}

impl MemoKeys {
    /// The keys are made of everything that can change the driver's answer. Swapping a card takes a reboot; a new
    /// driver or a container with other GPUs brings other device nodes, and installing the library changes the loader's
    /// cache.
    pub fn of_this_machine() -> Self {
        // A batch scheduler hands out GPUs by control group, under the same names.
        let facts = ["sys/kernel/random/boot_id", "sys/kernel/hostname", "driver/nvidia/version", "self/cgroup"];
        let facts = facts.map(|fact| fs::read_to_string(format!("/proc/{fact}")).ok());
        let variables = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"];
        let nodes =
            files::children(Path::new("/dev")).into_iter().filter(|path| files::name(path).starts_with("nvidia"));
        let nodes: BTreeMap<_, _> = nodes.map(|path| (files::name(&path), Stamp::of(&path))).collect();
        let on_library_path = stubs::library_folders().into_iter().map(|folder| folder.join("libcuda.so.1"));
        let libraries: Vec<_> =
            on_library_path.chain(["/etc/ld.so.cache".into()]).map(|path| Stamp::of(&path)).collect();
        let machine = ContentHash::of(&(facts, variables.map(std::env::var_os), nodes, libraries));
        Self {
            inventory: CacheKey::new("gpus", &("devices", machine)),
            target: CacheKey::new("gpus", &("target", machine)),
            driver_release: CacheKey::new("gpus", &("driver", machine)),
        }
    }
}
