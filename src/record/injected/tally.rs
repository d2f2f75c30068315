//! Counts each kernel's launches and its time on the GPU.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::lock;
use crate::wire::Tally;

/// No more launches than this are under way, unless another client of CUPTI takes their records.
const MOST_UNDER_WAY: usize = 1 << 20;

struct Book {
    /// CUPTI names a kernel only by its symbol, which several modules may have. So this has the kernel of each call.
    under_way: BTreeMap<u32, u32>,
    tallies: BTreeMap<(Option<u32>, String), Tally>,
}

static BOOK: Mutex<Book> = Mutex::new(Book { under_way: BTreeMap::new(), tallies: BTreeMap::new() });

impl Book {
    fn tally(&mut self, kernel: Option<u32>, symbol: String) -> &mut Tally {
        let new =
            |(kernel, symbol): &(_, String)| Tally { kernel: *kernel, symbol: symbol.clone(), ..Tally::default() };
        self.tallies.entry((kernel, symbol)).or_insert_with_key(new)
    }
}

pub fn starting(correlation: u32, kernel: u32) {
    let mut book = lock(&BOOK);
    book.under_way.insert(correlation, kernel);
    if book.under_way.len() > MOST_UNDER_WAY {
        book.under_way.pop_first();
    }
}

pub fn launched(kernel: u32, is_swapped: bool) {
    let mut book = lock(&BOOK);
    let tally = book.tally(Some(kernel), String::new());
    tally.launched += 1;
    tally.swapped += u64::from(is_swapped);
}

pub fn ended(correlation: u32, symbol: String, nanoseconds: u64) {
    let mut book = lock(&BOOK);
    let kernel = book.under_way.remove(&correlation);
    let tally = book.tally(kernel, symbol);
    tally.timed += 1;
    tally.nanoseconds += nanoseconds;
}

pub fn take() -> Vec<Tally> {
    std::mem::take(&mut lock(&BOOK).tallies).into_values().collect()
}
