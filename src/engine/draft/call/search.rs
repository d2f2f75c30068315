//! Finds the launches of one kernel, by each way that leads to them, and chooses the one that tells the most.

use super::SourceLaunch;
use super::reader::{Reader, Site};
use crate::asm::names;
use crate::engine::draft::sizes::Sizes;
use crate::engine::signature::arguments::Argument;
use crate::options::Settings;
use crate::source::cxx::host::{Call, HostCode, Item, SourceLine, split_arguments};
use crate::source::cxx::{Signatures, Token, tokens};

/// A launch is followed up through this many callers, and by this many ways.
const MAX_CALLERS: usize = 3;
const MAX_WAYS: usize = 16;

pub struct Search<'a> {
    pub code: &'a HostCode<'a>,
    pub source: &'a Signatures<'a>,
    pub settings: &'a Settings,
    /// It is the kernel's name with its template arguments.
    pub kernel: &'a str,
    /// Another kernel has that name too, as an overload or in another namespace.
    pub has_namesake: bool,
    pub arguments: &'a [Argument],
    pub guesses: &'a Sizes,
}

#[derive(Default)]
pub struct Found {
    pub launch: Option<SourceLaunch>,
    /// These launches, or calls that lead to one, differ from it or could not be read.
    pub others: Vec<SourceLine>,
}

impl<'a> Search<'a> {
    pub fn run(&self) -> Found {
        let name = names::unqualified(names::template_name(self.kernel));
        let mut others = self.code.launches_in_macros(&name);
        let (mut launches, mut ruled_out) = (Vec::new(), Vec::new());
        for (function, call) in self.code.calls(&name) {
            if call.configuration.is_empty() || call.arguments.len() > self.arguments.len() {
                continue;
            }
            if self.has_namesake {
                others.push(function.line(call.at));
                continue;
            }
            for (index, site) in self.ways_to(function, call.at, MAX_CALLERS).into_iter().enumerate() {
                if index >= MAX_WAYS {
                    others.extend(super::outermost_call(&site));
                } else if let Some(reader) = self.reader_for(function, &call, &site) {
                    if reader.is_ruled_out(&site) {
                        ruled_out.push(function.line(call.at));
                    } else {
                        launches.extend(SourceLaunch::read(reader, &call, &site, self.arguments, self.guesses));
                    }
                }
            }
        }
        let best = launches.iter().rev().max_by_key(|launch| launch.known_keys()).cloned();
        if let Some(best) = &best {
            for other in launches.iter().filter(|other| !other.agrees_with(best)) {
                match other.called_from {
                    Some(call) if other.line == best.line => others.push(call),
                    _ => others.push(other.line),
                }
            }
        } else {
            others.extend(ruled_out);
        }
        others.sort();
        others.dedup();
        Found { launch: best, others }
    }

    /// The token `at` of `function`, once for each chain of calls that leads there.
    fn ways_to(&self, function: &'a Item<'a>, at: usize, callers_left: usize) -> Vec<Site<'a>> {
        let mut sites = Vec::new();
        if callers_left > 0
            && let Some(head) = function.head()
            && self.code.only_function(head.name).is_some_and(|(only, _)| std::ptr::addr_eq(only, function))
        {
            for (caller, call) in
                self.code.calls(head.name).into_iter().filter(|(_, call)| call.configuration.is_empty())
            {
                let callers_left = if sites.len() < MAX_WAYS { callers_left - 1 } else { 0 };
                for site in self.ways_to(caller, call.at, callers_left) {
                    sites.push(Site::new(function, at, Some((site, call.clone()))));
                }
            }
        }
        if sites.is_empty() {
            sites.push(Site::new(function, at, None));
        }
        sites
    }

    /// There is none if `call` is of another instance of the kernel's template.
    fn reader_for(&self, function: &'a Item<'a>, call: &Call<'a>, site: &Site<'a>) -> Option<Reader<'a>> {
        let mut reader = Reader::new(self.code, self.source, self.settings);
        let list = &self.kernel[names::template_name(self.kernel).len()..];
        let list = list.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or_default();
        let instance: Vec<Token<'a>> = tokens(list.as_bytes()).collect();
        for (written, actual) in call.template_arguments.iter().zip(split_arguments(&instance)) {
            if reader.differ(written, actual, site) {
                return None;
            }
            if let ([only], Some(first), Some(last)) = (written, actual.first(), actual.last())
                && let Some(name) = only.word()
            {
                reader.instance.push((function, name, &list[first.start..last.end()]));
            }
        }
        Some(reader)
    }
}

impl<'a> Reader<'a> {
    /// Whether an `if` keeps the program from `site` with the values that lead there.
    fn is_ruled_out(&self, site: &Site<'a>) -> bool {
        let Some(frame) = &site.frame else { return false };
        for (condition, wanted) in frame.function.conditions(site.at) {
            if let [tokens] = condition.arguments[..]
                && self.number(tokens, &site.moved_to(condition.at)).is_some_and(|value| (value != 0) != wanted)
            {
                return true;
            }
        }
        frame.caller.as_ref().is_some_and(|(caller, _)| self.is_ruled_out(caller))
    }

    fn number(&self, tokens: &[Token<'a>], site: &Site<'a>) -> Option<i64> {
        self.term(tokens, site)?.whole()?.eval(&self.settings.names()).ok()
    }

    /// Whether two template arguments are certainly not the same.
    fn differ(&self, written: &[Token<'a>], actual: &[Token<'a>], site: &Site<'a>) -> bool {
        let outside = Site::outside_functions();
        if let (Some(written), Some(actual)) = (self.named_type(written, site), self.named_type(actual, &outside)) {
            return written != actual;
        }
        matches!((self.number(written, site), self.number(actual, &outside)), (Some(written), Some(actual)) if written != actual)
    }
}
