//! What the types and the template arguments in the host code mean, and where an expression stands.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Parameter;
use super::formula::Term;
use crate::engine::signature::arguments::LONGEST_ALIAS_CHAIN;
use crate::launch::{Element, Type};
use crate::options::Settings;
use crate::source::cxx::host::{Call, HostCode, Item, SourceLine};
use crate::source::cxx::{Kind, Signatures, Token, Variable, spell, tokens};

/// These two end a definition that goes round in a circle, or that doubles at each step.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 20_000;

/// A function, and the call by which it was reached if that is known.
pub struct Frame<'a> {
    pub function: &'a Item<'a>,
    pub caller: Option<(Site<'a>, Call<'a>)>,
}

/// Where an expression is evaluated.
#[derive(Clone)]
pub struct Site<'a> {
    pub frame: Option<Rc<Frame<'a>>>,
    /// This is an index into the function's tokens.
    pub at: usize,
    /// These are the arguments of the macro or the function that is being expanded.
    pub arguments: Vec<(&'a [u8], Term)>,
}

impl<'a> Site<'a> {
    pub fn new(function: &'a Item<'a>, at: usize, caller: Option<(Self, Call<'a>)>) -> Self {
        Self { frame: Some(Rc::new(Frame { function, caller })), at, arguments: vec![] }
    }

    pub fn outside_functions() -> Self {
        Self { frame: None, at: 0, arguments: vec![] }
    }

    pub fn moved_to(&self, at: usize) -> Self {
        Self { frame: self.frame.clone(), at, arguments: vec![] }
    }

    pub fn line(&self) -> Option<SourceLine> {
        Some(self.frame.as_ref()?.function.line(self.at))
    }
}

/// A variable by the place of its declaration, or a macro, with the member that is meant.
#[derive(Clone, PartialEq)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub declared: Option<(SourceLine, usize)>,
    pub member: Option<String>,
}

/// It reads one launch.
pub struct Reader<'a> {
    pub code: &'a HostCode<'a>,
    pub source: &'a Signatures<'a>,
    pub settings: &'a Settings,
    /// These variables become the `param` of that name.
    pub named: Vec<(Identity<'a>, String)>,
    /// These are the `param`s that the formulas so far have.
    pub parameters: RefCell<BTreeMap<String, Parameter>>,
    /// The kernel's instance tells what these parameters of a template around the launch are.
    pub instance: Vec<(&'a Item<'a>, &'a str, &'a str)>,
    /// While an allocation is read, this is the type that its pointer points to, with its size.
    pub pointee: RefCell<Option<(String, usize)>>,
    depth: Cell<usize>,
    steps: Cell<usize>,
}

/// One level of recursion, which ends when this is dropped.
pub struct Step<'r>(&'r Cell<usize>);

impl Drop for Step<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl<'a> Reader<'a> {
    pub fn new(code: &'a HostCode<'a>, source: &'a Signatures<'a>, settings: &'a Settings) -> Self {
        Self {
            code,
            source,
            settings,
            named: vec![],
            parameters: RefCell::default(),
            instance: vec![],
            pointee: RefCell::default(),
            depth: Cell::new(0),
            steps: Cell::new(0),
        }
    }

    pub fn step(&self) -> Option<Step<'_>> {
        if self.depth.get() == MAX_DEPTH || self.steps.get() == MAX_STEPS {
            return None;
        }
        self.depth.set(self.depth.get() + 1);
        self.steps.set(self.steps.get() + 1);
        Some(Step(&self.depth))
    }

    /// The number type that `name` is beyond doubt.
    pub fn number_type(&self, name: &str) -> Option<Type> {
        let mut name = name;
        for _ in 0..LONGEST_ALIAS_CHAIN {
            if self.code.has_several_aliases(name) || self.settings.defines().any(|(set, _)| set == name) {
                return None;
            }
            match self.source.alias(name) {
                Some(other) => name = other,
                None => return name.parse().ok(),
            }
        }
        None
    }

    /// The number type that `written` names.
    pub fn named_type(&self, written: &[Token<'a>], site: &Site<'a>) -> Option<Type> {
        let _step = self.step()?;
        if !written.iter().all(|token| token.kind == Kind::Word || token.is(":")) {
            return None;
        }
        if let [only] = written
            && let Some(frame) = &site.frame
        {
            if frame.function.local(only.word()?, site.at).is_some() {
                return None;
            }
            if frame.function.template_parameter(only.word()?).is_some() {
                let (argument, site) = self.template_argument(only.word()?, frame)?;
                return self.named_type(&argument, &site);
            }
        }
        self.number_type(&Variable::read(written).type_name)
    }

    pub fn scalar_type(&self, written: &[Token<'a>], site: &Site<'a>) -> Option<Element> {
        self.named_type(written, site).filter(|of| of.lanes == 1).map(|of| of.element)
    }

    pub fn size_of(&self, written: &[Token<'a>], site: &Site<'a>) -> Option<usize> {
        if let Some(of) = self.named_type(written, site) {
            return Some(of.size());
        }
        let (name, size) = self.pointee.borrow().clone()?;
        (spell(written) == name).then_some(size)
    }

    /// What the template's parameter `name` stands for, and where that is to be read.
    pub fn template_argument(&self, name: &str, frame: &Frame<'a>) -> Option<(Vec<Token<'a>>, Site<'a>)> {
        let place = frame.function.template_parameter(name)?;
        if let Some((site, call)) = &frame.caller
            && let Some(argument) = call.template_arguments.get(place)
        {
            return Some((argument.to_vec(), site.clone()));
        }
        let is_meant = |function: &Item, own: &str| std::ptr::addr_eq(function, frame.function) && own == name;
        let (.., argument) = self.instance.iter().find(|(function, own, _)| is_meant(function, own))?;
        Some((tokens(argument.as_bytes()).collect(), Site::outside_functions()))
    }
}
