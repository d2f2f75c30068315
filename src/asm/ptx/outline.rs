//! What a PTX file declares: its target, variables and functions. Bodies are passed over unread.

use super::statements::{self, Piece, Pieces, tokens};
use crate::asm::listing::Span;
use crate::support::arch::Arch;
use crate::support::files;
use crate::support::release::Release;

/// One statement at the top of a file, with the block that belongs to it.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub head: &'a str,
    /// A function or a section has one. It includes its braces.
    pub body: Option<&'a str>,
    pub span: Span,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter<'a> {
    pub name: &'a str,
    /// Its type without the dot, such as `u64`. For an array it is that of one element.
    pub type_name: &'a str,
    /// It is marked with `.ptr`, which not every front end does.
    pub is_pointer: bool,
}

impl<'a> Item<'a> {
    /// The variable or function that it declares.
    pub fn name(&self) -> Option<&'a str> {
        statements::declared_name(self.head)
    }

    pub fn is_function(&self) -> bool {
        statements::is_function(self.head)
    }

    /// Whether it is the definition of a kernel.
    pub fn is_kernel(&self) -> bool {
        self.body.is_some() && tokens(self.head).any(|token| token == ".entry")
    }

    /// Whether it is a variable in global or constant memory.
    pub fn is_data(&self) -> bool {
        tokens(self.head).take(2).any(|token| token == ".global" || token == ".const")
    }

    /// Whether it is an array in shared memory whose size the launch gives.
    pub fn is_dynamic_shared(&self) -> bool {
        tokens(self.head).take(2).eq([".extern", ".shared"])
    }

    /// The symbol that a variable is initialised to point at.
    pub fn pointee(&self) -> Option<&'a str> {
        let initialiser = tokens(self.head).skip_while(|token| *token != "=");
        initialiser.filter(|token| statements::is_name(token)).last()
    }

    /// The product of the numbers of a kernel's directive, such as 256 for `.maxntid 16, 16, 1`.
    pub fn directive(&self, name: &str) -> Option<u32> {
        let after_name = tokens(self.head).skip_while(|token| *token != name).skip(1);
        let numbers = after_name.filter(|token| *token != ",").map_while(|token| token.parse::<u32>().ok());
        numbers.reduce(u32::saturating_mul)
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        let after_name: Vec<_> = tokens(self.head).skip_while(|token| Some(*token) != self.name()).skip(1).collect();
        let ["(", list @ ..] = &after_name[..] else { return vec![] };
        let end = list.iter().position(|token| *token == ")").unwrap_or(list.len());
        list[..end].split(|token| *token == ",").filter_map(parameter).collect()
    }
}

/// Reads the tokens of `.param .align 8 .b8 name[16]` or `.param .u64 .ptr .global name`.
fn parameter<'a>(tokens: &[&'a str]) -> Option<Parameter<'a>> {
    let mut dotted = tokens.iter().filter_map(|token| token.strip_prefix('.'));
    Some(Parameter {
        name: tokens.iter().find(|token| statements::is_name(token))?,
        type_name: dotted.find(|word| !["param", "reg", "align"].contains(word))?,
        is_pointer: tokens.contains(&".ptr"),
    })
}

/// The items of a file, in its order. Each is read only when it is asked for.
pub fn items(ptx: &str) -> impl Iterator<Item = Item<'_>> {
    let mut pieces = statements::pieces(ptx);
    std::iter::from_fn(move || {
        loop {
            match pieces.next()? {
                (span, Piece::Statement(head)) => return Some(item(ptx, head, span, &mut pieces)),
                (_, Piece::Open) => _ = pieces.skip_block(),
                (_, Piece::Label(_) | Piece::Close) => {}
            }
        }
    })
}

fn item<'a>(ptx: &'a str, head: &'a str, span: Span, pieces: &mut Pieces<'a>) -> Item<'a> {
    if statements::is_function(head) || statements::keyword(head) == ".section" {
        // A kernel's pragmas stand between its head and its body.
        let is_pragma = |piece: &Piece| matches!(piece, Piece::Statement(text) if text.starts_with(".pragma"));
        let mut ahead = pieces.clone();
        if let Some((brace, Piece::Open)) = ahead.find(|(_, piece)| !is_pragma(piece)) {
            let end = ahead.skip_block();
            *pieces = ahead;
            return Item { head, body: Some(&ptx[brace.start..end]), span: span.start..end };
        }
    }
    Item { head, body: None, span }
}

/// The variable or function called `name`. A function's definition goes before its prototype.
pub fn find<'a>(ptx: &'a str, name: &str) -> Option<Item<'a>> {
    let mut prototype = None;
    for item in items(ptx).filter(|item| item.name() == Some(name)) {
        if item.body.is_some() || !item.is_function() {
            return Some(item);
        }
        prototype = Some(item);
    }
    prototype
}

/// One of the directives that come before all declarations. Nothing after those is read.
fn opening_directive<'a>(ptx: &'a str, keyword: &str) -> Option<Item<'a>> {
    items(ptx).take_while(|item| item.name().is_none()).find(|item| statements::keyword(item.head) == keyword)
}

/// The symbols of the kernels that it defines.
pub fn kernel_symbols(ptx: &str) -> Vec<String> {
    items(ptx).filter(Item::is_kernel).filter_map(|item| item.name()).map(String::from).collect()
}

/// The version of PTX that the file is written in.
pub fn version(ptx: &str) -> Option<Release> {
    tokens(opening_directive(ptx, ".version")?.head).nth(1)?.parse().ok()
}

pub fn target(ptx: &str) -> Option<Arch> {
    tokens(opening_directive(ptx, ".target")?.head).skip(1).find_map(|token| token.parse().ok())
}

/// The line of `.target` and its words, such as `sm_80` and `debug`.
pub fn target_directive(ptx: &str) -> Option<(u32, Vec<&str>)> {
    let directive = opening_directive(ptx, ".target")?;
    let line = files::line_of(ptx, directive.span.start);
    Some((line, tokens(directive.head).filter(|token| statements::is_name(token)).collect()))
}

/// The file with another target, and with the other words of its `.target`, such as `debug`.
pub fn with_target(ptx: &str, arch: Arch) -> Option<String> {
    let directive = opening_directive(ptx, ".target")?;
    let mut words = vec![arch.to_string()];
    for token in tokens(directive.head) {
        if statements::is_name(token) && token.parse::<Arch>().is_err() {
            words.push(token.into());
        }
    }
    Some(format!("{}.target {}{}", &ptx[..directive.span.start], words.join(", "), &ptx[directive.span.end..]))
}

/// Whether it has a debugger's data, which refers to the labels of its functions.
pub fn has_debug_info(ptx: &str) -> bool {
    items(ptx).any(|item| tokens(item.head).take(2).eq([".section", ".debug_info"]))
}

/// The file with another prefix, `to`, on each name that starts with `from` and whose remainder is `chosen`.
pub fn rename(ptx: &str, from: &str, to: &str, chosen: impl Fn(&str) -> bool) -> String {
    let mut renamed = String::with_capacity(ptx.len());
    let mut done = 0;
    for (at, _) in ptx.match_indices(from) {
        let after = &ptx[at + from.len()..];
        let remainder = &after[..after.find(|c| !statements::in_name(c)).unwrap_or(after.len())];
        if !ptx[..at].ends_with(statements::in_name) && chosen(remainder) {
            renamed.push_str(&ptx[done..at]);
            renamed.push_str(to);
            done = at + from.len();
        }
    }
    renamed + &ptx[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "/* .target sm_70 */\n// .version 7.0\n.version 8.5 // a; b\n.target sm_80, debug\n\
        .extern .shared .align 16 .b8 tile[];\n.visible .global .align 8 .u64 mark = k;\n\
        .visible .entry k(.param .u64 a);\n\
        .visible .entry k( // (\n .param .u64 .ptr .global a, /* .param .u32 gone, */\n .param .align 8 .b8 b[16])\n\
        .maxntid 64, 1, 1 .pragma \"x\"; .pragma \"y\";\n{ .pragma \"}\"; /* } */ { ret; } }\n\
        .section .debug_info { .b8 1 }\n.entry bare { ret; }";

    #[test]
    fn the_opening_directives_are_read_past_comments() {
        assert_eq!((version(PTX), target(PTX)), (Some(Release::new(8, 5)), Some(Arch::sm(80))));
        assert_eq!(with_target(PTX, Arch::sm(90).exact()), Some(PTX.replace("sm_80", "sm_90a")));
        assert_eq!(target(".entry k() { ret; }\n.target sm_80"), None);
    }

    #[test]
    fn declarations_are_found_with_their_parts() {
        assert_eq!(Vec::from_iter(items(PTX).filter_map(|item| item.name())), ["tile", "mark", "k", "k", "bare"]);
        assert!(find(PTX, "tile").unwrap().is_dynamic_shared() && !find(PTX, "mark").unwrap().is_dynamic_shared());
        let mark = find(PTX, "mark").unwrap();
        assert_eq!((mark.pointee(), &PTX[mark.span]), (Some("k"), ".visible .global .align 8 .u64 mark = k;"));
        let kernel = find(PTX, "k").unwrap();
        assert_eq!(kernel.body, Some("{ .pragma \"}\"; /* } */ { ret; } }"));
        let expected = [
            Parameter { name: "a", type_name: "u64", is_pointer: true },
            Parameter { name: "b", type_name: "b8", is_pointer: false },
        ];
        assert_eq!(kernel.parameters(), expected);
        assert_eq!(find(PTX, "bare").unwrap().parameters(), []);
        assert!(has_debug_info(PTX) && !has_debug_info("// .section .debug_info"));
    }

    #[test]
    fn only_whole_names_are_renamed() {
        let renamed = rename("a_sin, a_sin_param_0, ba_sin, a_cos(a_sin)", "a_", "x_", |rest| rest == "sin");
        assert_eq!(renamed, "x_sin, a_sin_param_0, ba_sin, a_cos(x_sin)");
    }
}
