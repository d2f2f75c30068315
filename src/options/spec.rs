//! What the table says of one option.

use super::Value;
use crate::support::release::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Math,
    Registers,
    Optimisation,
    Memory,
    Debugging,
    Language,
    Linking,
    Tools,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Math => "Math",
            Self::Registers => "Registers",
            Self::Optimisation => "Optimisation",
            Self::Memory => "Memory",
            Self::Debugging => "Debugging",
            Self::Language => "Language",
            Self::Linking => "Linking",
            Self::Tools => "Tools",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Switch,
    /// `steps` are the values worth trying, which the options pane and the effect map go through.
    Number {
        min: i64,
        max: i64,
        steps: &'static [i64],
    },
    Choice(&'static [&'static str]),
    Arch,
    /// A release or a folder.
    Toolchain,
}

/// A tool's flags for an option, separated by spaces. `{}` stands for the value and `{01}` for a switch as a digit;
/// flags with neither are sent when the switch is on. `Some("")` means that the tool needs no flag to honour the
/// option, and `None` that it cannot.
pub type Flags = Option<&'static str>;

#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    pub key: &'static str,
    pub group: Group,
    pub kind: Kind,
    /// It is empty where the tools decide for themselves.
    default: &'static str,
    pub help: &'static str,
    pub nvrtc: Flags,
    pub nvcc: Flags,
    pub nvvm: Flags,
    pub ptxas: Flags,
    /// Other names that people know it by, beside those of its flags.
    pub aliases: &'static [&'static str],
    pub since: Option<Release>,
    /// This one value came in another release than the option did.
    pub value_since: Option<(&'static str, Release)>,
    /// From this release on, libNVVM cannot read IR as text with it.
    pub nvvm_before: Option<Release>,
    /// The oldest target that it exists for.
    pub from_target: Option<u32>,
    pub implies: &'static [(&'static str, bool)],
    /// Options that must be left at their defaults beside this one.
    pub conflicts: &'static [&'static str],
    /// Options that must be set for this one to have a meaning.
    pub needs: &'static [&'static str],
    /// Whether a kernel's numerical results can depend on it.
    pub changes_results: bool,
}

impl OptionSpec {
    pub fn default(&self) -> Option<Value> {
        match self.kind {
            _ if self.default.is_empty() => None,
            Kind::Switch => Some(Value::Bool(self.default == "true")),
            Kind::Number { .. } => self.default.parse().ok().map(Value::Int),
            _ => Some(self.default.into()),
        }
    }

    /// The first release that has this value, unless all do.
    pub fn first_release_with(&self, value: &Value) -> Option<Release> {
        match self.value_since {
            Some((special, release)) if *value == special.into() => Some(release),
            _ => self.since,
        }
    }

    /// The values worth trying, in order. Targets, toolchains and values that came later than the option depend on the
    /// machine, and are not listed.
    pub fn values(&self) -> Vec<Value> {
        match self.kind {
            Kind::Switch => vec![false.into(), true.into()],
            Kind::Number { steps, .. } => steps.iter().copied().map(Value::Int).collect(),
            Kind::Choice(choices) => {
                let all = choices.iter().copied().map(Value::from);
                all.filter(|value| self.first_release_with(value) <= self.since).collect()
            }
            Kind::Arch | Kind::Toolchain => vec![],
        }
    }

    /// What it takes, in words.
    pub fn range(&self) -> String {
        match self.kind {
            Kind::Switch => "true or false".into(),
            Kind::Number { min, max, .. } => format!("{min} to {max}"),
            Kind::Choice(choices) => choices.join(", "),
            Kind::Arch => "a target, such as sm_90a".into(),
            Kind::Toolchain => "a release, such as 13.0, or a folder".into(),
        }
    }

    /// Whether only the assembler sees it, so that changing it reuses the PTX.
    pub fn is_assembler_only(&self) -> bool {
        self.ptxas.is_some() && self.nvrtc.is_none() && self.nvcc.is_none()
    }

    /// The one front end for CUDA source that has it, unless both do.
    pub fn only_front_end(&self) -> Option<&'static str> {
        match (self.nvrtc, self.nvcc) {
            (Some(_), None) => Some("NVRTC"),
            (None, Some(_)) => Some("nvcc"),
            _ => None,
        }
    }

    /// Each remark is a short sentence on its ties to releases, targets or other options.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.implies.is_empty() {
            let implied: Vec<_> = self.implies.iter().map(|(key, on)| format!("{key}={on}")).collect();
            remarks.push(format!("Implies {}.", implied.join(", ")));
        }
        if !self.conflicts.is_empty() {
            remarks.push(format!("Conflicts with {}.", self.conflicts.join(", ")));
        }
        if !self.needs.is_empty() {
            remarks.push(format!("Needs {}.", self.needs.join(", ")));
        }
        if let Some(name) = self.only_front_end() {
            remarks.push(format!("{name} only."));
        }
        if let Some(release) = self.since {
            remarks.push(format!("CUDA {release} and later."));
        }
        if let Some((value, release)) = self.value_since {
            remarks.push(format!("CUDA {release} and later for {value}."));
        }
        if let Some(release) = self.nvvm_before {
            remarks.push(format!("For NVVM IR, only before CUDA {release}."));
        }
        if let Some(number) = self.from_target {
            remarks.push(format!("sm_{number} and later."));
        }
        if self.changes_results {
            remarks.push("Can change results.".into());
        }
        remarks
    }
}

/// The words that the table is written in.
impl OptionSpec {
    pub(super) const fn new(group: Group, key: &'static str, kind: Kind, default: &'static str) -> Self {
        Self {
            key,
            group,
            kind,
            default,
            help: "",
            nvrtc: None,
            nvcc: None,
            nvvm: None,
            ptxas: None,
            aliases: &[],
            since: None,
            value_since: None,
            nvvm_before: None,
            from_target: None,
            implies: &[],
            conflicts: &[],
            needs: &[],
            changes_results: false,
        }
    }

    pub(super) const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// The same flags for NVRTC and nvcc.
    pub(super) const fn cuda(self, flags: &'static str) -> Self {
        self.nvrtc(flags).nvcc(flags)
    }

    pub(super) const fn nvrtc(self, flags: &'static str) -> Self {
        Self { nvrtc: Some(flags), ..self }
    }

    pub(super) const fn nvcc(self, flags: &'static str) -> Self {
        Self { nvcc: Some(flags), ..self }
    }

    pub(super) const fn nvvm(self, flags: &'static str) -> Self {
        Self { nvvm: Some(flags), ..self }
    }

    pub(super) const fn ptxas(self, flags: &'static str) -> Self {
        Self { ptxas: Some(flags), ..self }
    }

    pub(super) const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(super) const fn since(self, major: u32, minor: u32) -> Self {
        Self { since: Some(Release::new(major, minor)), ..self }
    }

    pub(super) const fn value_since(self, value: &'static str, major: u32, minor: u32) -> Self {
        Self { value_since: Some((value, Release::new(major, minor))), ..self }
    }

    pub(super) const fn nvvm_before(self, major: u32, minor: u32) -> Self {
        Self { nvvm_before: Some(Release::new(major, minor)), ..self }
    }

    pub(super) const fn targets_from(self, number: u32) -> Self {
        Self { from_target: Some(number), ..self }
    }

    pub(super) const fn implies(self, implies: &'static [(&'static str, bool)]) -> Self {
        Self { implies, ..self }
    }

    pub(super) const fn conflicts(self, conflicts: &'static [&'static str]) -> Self {
        Self { conflicts, ..self }
    }

    pub(super) const fn needs(self, needs: &'static [&'static str]) -> Self {
        Self { needs, ..self }
    }

    pub(super) const fn changes_results(self) -> Self {
        Self { changes_results: true, ..self }
    }
}
