//! Which functions of a program call which, and what a kernel meets on its way through them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::{outline, statements};
use crate::asm::listing::{self, Kind, Line};

/// How many calls deep a trap is looked for. This also ends recursion.
const MAX_CALL_DEPTH: u32 = 8;
const DYNAMIC_SIZE_REGISTER: &str = "%dynamic_smem_size";

/// The functions of one or more PTX files that are linked together.
///
/// Every build asks its questions, so the files are read only if a search of their text leaves the answer open.
pub struct CallGraph<'a> {
    files: Vec<&'a str>,
    /// Each function by its name, with its body if some file defines it.
    functions: OnceCell<HashMap<&'a str, Option<&'a str>>>,
    /// The words that the files were searched for, each with whether it was found.
    mentioned: RefCell<HashMap<&'static str, bool>>,
    signs_of_dynamic_shared: OnceCell<BTreeSet<&'a str>>,
}

/// The first thing of consequence that a function does.
#[derive(PartialEq, Eq)]
enum Action {
    Nothing,
    Trap,
    Work,
}

impl<'a> CallGraph<'a> {
    pub fn new(files: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            files: files.into_iter().collect(),
            functions: OnceCell::new(),
            mentioned: RefCell::default(),
            signs_of_dynamic_shared: OnceCell::new(),
        }
    }

    /// The functions that are declared but not defined, and whose names hold `part`.
    pub fn externs(&self, part: &str) -> BTreeSet<&'a str> {
        let may_declare = |ptx: &&str| {
            let mut externs = memchr::memmem::find_iter(ptx.as_bytes(), ".extern");
            externs.any(|at| statements::is_function(&ptx[at..])) && ptx.contains(part)
        };
        if !self.files.iter().any(may_declare) {
            return BTreeSet::new();
        }
        let undefined = self.functions().iter().filter(|(_, body)| body.is_none()).map(|(name, _)| *name);
        undefined.filter(|name| name.contains(part)).collect()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.body(name).is_some()
    }

    /// Whether `function`, or one that it calls, has a statement that names `symbol`.
    pub fn names(&self, function: &str, symbol: &str) -> bool {
        self.reachable(&[function]).into_iter().any(|name| self.statements_with(name, symbol).next().is_some())
    }

    /// `names` and the functions that they call by name, at any depth.
    pub fn reachable<'n>(&'n self, names: &[&'n str]) -> BTreeSet<&'n str> {
        let mut seen: BTreeSet<_> = names.iter().copied().collect();
        let mut pending = names.to_vec();
        while let Some(function) = pending.pop() {
            for call in self.statements_with(function, "call") {
                for callee in self.functions_named_in(call) {
                    if seen.insert(callee) {
                        pending.push(callee);
                    }
                }
            }
        }
        seen
    }

    /// Whether one of `names`, or a function that they call, has an instruction with this opcode.
    pub fn uses(&self, names: &[&str], opcode: &'static str) -> bool {
        if !self.mentions(opcode) {
            return false;
        }
        let mut statements = self.reachable(names).into_iter().flat_map(|name| self.statements_with(name, opcode));
        statements.any(|statement| instruction(statement).opcode() == opcode)
    }

    /// Whether one of `names`, or a function that they call, makes a pointer to a `__constant__` variable.
    pub fn points_to_constants(&self, names: &[&str]) -> bool {
        let mut conversions = self.reachable(names).into_iter().flat_map(|name| self.statements_with(name, "cvta"));
        conversions.any(|statement| instruction(statement).modifiers().any(|space| space == "const"))
    }

    /// Whether one of `names`, or a function that they call, uses shared memory whose size the launch gives.
    pub fn uses_dynamic_shared(&self, names: &[&str]) -> bool {
        let signs = self.signs_of_dynamic_shared.get_or_init(|| self.find_signs_of_dynamic_shared());
        if signs.is_empty() {
            return false;
        }
        let has_sign = |name: &str| signs.iter().any(|sign| self.statements_with(name, sign).next().is_some());
        names.iter().any(|name| has_sign(name)) || self.reachable(names).into_iter().any(has_sign)
    }

    /// The names of the arrays in dynamic shared memory, and that of the register with its size if a file reads it.
    fn find_signs_of_dynamic_shared(&self) -> BTreeSet<&'a str> {
        let mut signs = BTreeSet::new();
        if self.mentions(DYNAMIC_SIZE_REGISTER) {
            signs.insert(DYNAMIC_SIZE_REGISTER);
        }
        for ptx in &self.files {
            for at in memchr::memmem::find_iter(ptx.as_bytes(), ".extern") {
                let declaration = outline::items(&ptx[at..]).next().filter(outline::Item::is_dynamic_shared);
                signs.extend(declaration.and_then(|item| item.name()));
            }
        }
        signs
    }

    /// Whether `name` runs straight into a trap, with no choice on the way and nothing written.
    pub fn only_traps(&self, name: &str) -> bool {
        let may_trap = ["trap", "brkpt", "__assertfail"].into_iter().any(|word| self.mentions(word));
        may_trap && self.first_action(name, MAX_CALL_DEPTH) == Action::Trap
    }

    fn first_action(&self, name: &str, depth_left: u32) -> Action {
        for statement in self.statements(name) {
            let line = instruction(statement);
            let is_guarded = !line.guard().is_empty();
            let is_private = |space: &str| space.starts_with("param") || space == "local";
            let action = match line.opcode() {
                "trap" | "brkpt" => Action::Trap,
                "call" => self.action_of_call(statement, depth_left),
                "ret" if !is_guarded => return Action::Nothing,
                "st" if line.modifiers().any(is_private) => Action::Nothing,
                "ret" | "exit" | "bra" | "brx" | "st" | "atom" | "red" | "cp" | "sust" => Action::Work,
                _ => Action::Nothing,
            };
            if action != Action::Nothing {
                return if is_guarded { Action::Work } else { action };
            }
        }
        Action::Nothing
    }

    fn action_of_call(&self, call: &'a str, depth_left: u32) -> Action {
        match self.functions_named_in(call).next() {
            Some("__assertfail") => Action::Trap,
            Some("vprintf") => Action::Nothing,
            Some(callee) if depth_left > 0 && self.body(callee).is_some() => self.first_action(callee, depth_left - 1),
            _ => Action::Work,
        }
    }

    fn functions(&self) -> &HashMap<&'a str, Option<&'a str>> {
        self.functions.get_or_init(|| {
            let mut bodies = HashMap::new();
            for item in self.files.iter().flat_map(|ptx| outline::items(ptx)) {
                if item.is_function()
                    && let Some(name) = item.name()
                {
                    let body: &mut Option<_> = bodies.entry(name).or_default();
                    *body = body.or(item.body);
                }
            }
            bodies
        })
    }

    fn body(&self, name: &str) -> Option<&'a str> {
        *self.functions().get(name)?
    }

    fn statements(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let all = statements::statements(self.body(name).unwrap_or_default());
        all.filter(|statement| statements::keyword(statement) != ".loc")
    }

    /// The statements of the function `name` that have `word` outside their comments.
    fn statements_with<'w>(&self, name: &str, word: &'w str) -> impl Iterator<Item = &'a str> + use<'a, 'w> {
        let body = self.body(name).filter(|body| statements::mentions(body, word));
        let all = statements::statements(body.unwrap_or_default());
        all.filter(move |statement| statement.contains(word) && statements::tokens(statement).any(|own| own == word))
    }

    fn mentions(&self, word: &'static str) -> bool {
        let search = || self.files.iter().any(|ptx| statements::mentions(ptx, word));
        *self.mentioned.borrow_mut().entry(word).or_insert_with(search)
    }

    fn functions_named_in(&self, statement: &'a str) -> impl Iterator<Item = &'a str> {
        let names = statements::tokens(statement).filter(|token| statements::is_name(token) && !token.starts_with('%'));
        names.filter(|name| self.functions().contains_key(name))
    }
}

fn instruction(statement: &str) -> Line {
    Line::split(Kind::Instruction, listing::single_spaced(&statements::without_comments(statement)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PTX: &str = "
        .extern .func (.param .b32 r) far(.param .b32 x);
        .func near();
        .visible .entry stub(.param .u64 p) { // }
            .loc 1 2 3
            { call.uni
              near, (); }
            ret;
        }
        .func near() { trap; }
        .entry checked() { @%p1 trap; call (r), far, (x); trap; }";

    #[test]
    fn calls_and_traps_are_followed() {
        let program = CallGraph::new([PTX]);
        assert_eq!(program.externs(""), ["far"].into());
        assert_eq!(program.reachable(&["stub"]), ["near", "stub"].into());
        assert!(program.only_traps("stub") && !program.only_traps("checked"));
    }

    #[test]
    fn a_pointer_to_a_constant_is_told_from_reading_one() {
        for (change, points) in [(0, false), (2, true)] {
            let (_, compiled) =
                crate::samples::compile("programs/variables_in_doubt.cu", &format!("define.CHANGE={change}"));
            let program = CallGraph::new(compiled.build.ptx.as_deref());
            assert_eq!(program.points_to_constants(&["_Z7look_upPi"]), points);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn mangled_text_has_an_outline(at in 0..PTX.len(), cut in 0..20usize, put in "[{}();:/*\"@é\n]{0,4}") {
            let text = format!("{}{put}{}", &PTX[..at], &PTX[(at + cut).min(PTX.len())..]);
            let program = CallGraph::new([text.as_str()]);
            for item in outline::items(&text) {
                let Some(name) = item.name() else { continue };
                prop_assert!(text[item.span.clone()].contains(name));
                prop_assert!(program.reachable(&[name]).contains(name));
                let _ = (program.only_traps(name), item.parameters(), crate::asm::ptx::parse(&text, &[name]));
            }
        }
    }
}
