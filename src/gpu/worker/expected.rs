//! The values that an output should hold, on the GPU.

use std::cell::OnceCell;

use super::checker::tolerance::Scales;
use super::driver::{Address, Memory};
use crate::launch::Element;
use crate::launch::plan::Buffer;

pub struct Expected {
    memory: Memory,
    element: Element,
    len: u64,
    /// They are worked out from the values when an output is first held to them.
    pub scales: OnceCell<Scales>,
}

impl Expected {
    /// `memory` holds the values already.
    pub fn new(buffer: &Buffer, memory: Memory) -> Self {
        Self { memory, element: buffer.element, len: buffer.len, scales: OnceCell::new() }
    }

    pub fn address(&self) -> Address {
        self.memory.address()
    }

    pub fn fits(&self, buffer: &Buffer) -> bool {
        self.element == buffer.element && self.len == buffer.len
    }
}
