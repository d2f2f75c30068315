//! What `cargo fuzz` feeds. No other build has this module.

use crate::analysis::Code;
use crate::asm::listing::Language;
use crate::asm::{self, cubin, ptx};

pub fn container(bytes: &[u8]) {
    let _ = crate::binary::unpack_all(bytes);
}

pub fn cubin(bytes: &[u8]) {
    let _ = (cubin::Origin::read(bytes), cubin::Data::read(bytes));
    for kernel in cubin::parse(bytes).map_or(vec![], |module| module.kernels) {
        cubin::function_indices(bytes, &[&kernel.symbol]);
    }
}

pub fn ptx(text: &str) {
    let symbols = ptx::kernel_symbols(text);
    let listings = asm::listings(Language::Ptx, text, &Vec::from_iter(symbols.iter().map(String::as_str)));
    let listings: Vec<_> = listings.into_iter().flatten().collect();
    ptx::with_lines_of(text, &listings);
    listings.into_iter().for_each(|listing| drop(Code::new(listing)));
}

pub fn sass(text: &str) {
    let symbols: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(".text.")?.strip_suffix(':')).collect();
    asm::listings(Language::Sass, text, &symbols).into_iter().flatten().for_each(|listing| drop(Code::new(listing)));
}
