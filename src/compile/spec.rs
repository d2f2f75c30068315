//! What to compile, and how: the only input of a compile.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Preview;
use crate::asm::ptx;
use crate::binary::{self, Extract};
use crate::options::{self, Consumer, Key, NvccFlag, Settings};
use crate::source::Snapshot;
use crate::source::dialect::Difference;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::toolchain::{Tool, Toolchain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceLanguage {
    Cuda,
    NvvmIr,
    Ptx,
    /// A cubin, or anything else that a build has made.
    Binary,
}

impl SourceLanguage {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "cu" | "cuh" | "h" | "hpp" | "hh" | "inl" | "inc" | "cpp" | "cc" | "cxx" => Ok(Self::Cuda),
            "ll" => Ok(Self::NvvmIr),
            "ptx" => Ok(Self::Ptx),
            "cubin" | "fatbin" | "o" | "a" | "so" | "whl" => Ok(Self::Binary),
            _ if binary::is_binary(path)? => Ok(Self::Binary),
            _ => Err(Error::input(format!(
                "cannot tell what {} holds; it is no binary, so its name must end in .cu, .cuh, .ptx, .ll or .warpdial.toml",
                files::short(path)
            ))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrontEnd {
    Nvrtc,
    Nvcc,
    Nvvm,
}

impl FrontEnd {
    pub fn tool(self) -> Tool {
        match self {
            Self::Nvrtc => Tool::Nvrtc,
            Self::Nvcc => Tool::Nvcc,
            Self::Nvvm => Tool::Nvvm,
        }
    }

    pub fn consumer(self) -> Consumer {
        match self {
            Self::Nvrtc => Consumer::Nvrtc,
            Self::Nvcc => Consumer::Nvcc,
            Self::Nvvm => Consumer::Nvvm,
        }
    }
}

/// The files to compile. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub source: PathBuf,
    pub language: SourceLanguage,
    /// The file that the user named, if `source` is compiled in its place because it includes that.
    pub fragment: Option<PathBuf>,
    /// Further sources, to be linked with the first.
    pub link: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// What the user's own build sets. Its macros are plain `-D`s there, and so override nothing here.
    pub as_built: Settings,
    /// The user's own build compiles it with nvcc.
    pub is_built_by_nvcc: bool,
}

impl Input {
    /// It fails if its source cannot be read.
    pub fn require(&self, snapshot: &Snapshot) -> Result<()> {
        if self.language == SourceLanguage::Binary {
            snapshot.binary(&self.source).map(drop)
        } else {
            snapshot.file(&self.source).map(drop)
        }
    }

    /// The file that the user knows it by.
    pub fn named(&self) -> &Path {
        self.fragment.as_ref().unwrap_or(&self.source)
    }

    /// The target that PTX states for itself.
    pub fn stated_arch(&self, snapshot: &Snapshot) -> Result<Option<Arch>> {
        match self.language {
            SourceLanguage::Ptx => Ok(ptx::target(&files::decode(&snapshot.main_text(&self.source)?))),
            SourceLanguage::Cuda | SourceLanguage::NvvmIr | SourceLanguage::Binary => Ok(None),
        }
    }
}

/// Which kernels of a file a build must have machine code for. That never changes the code of one.
#[derive(Clone, Debug, Default)]
pub enum Extent {
    WholeFile,
    /// Those that the variant's `kernel` names, or all if it names none.
    #[default]
    AskedFor,
    /// Of those, only the ones with this name or symbol, if there are any.
    Named(String),
    /// The same for one symbol, where a preview will do. That alone may be other code than the whole file's.
    Preview(Arc<Preview>),
}

/// Everything that decides a variant's code. `engine/variant.rs` is the one place that makes it.
#[derive(Clone, Debug)]
pub struct VariantSpec {
    pub snapshot: Arc<Snapshot>,
    pub input: Arc<Input>,
    /// The variant's own settings, over those of the base.
    pub settings: Settings,
    /// A name, a symbol, or a template with its arguments. `None` stands for all kernels.
    pub kernel: Option<String>,
    pub extent: Extent,
    pub arch: Arch,
    /// The target of the PTX that a front end makes.
    pub virtual_arch: Arch,
    pub toolchain: Arc<Toolchain>,
    /// With `front_end=auto` it gets the front end of this base, so that the two differ only in what was changed.
    pub base: Option<Arc<Base>>,
    /// Where the source is a binary, this is the module of it that is meant.
    pub module: Option<BinaryModule>,
}

#[derive(Clone, Debug)]
pub struct BinaryModule {
    pub extract: Arc<Extract>,
    /// Its PTX is assembled again. Otherwise its cubin is taken as it is.
    pub is_assembled: bool,
}

/// The base that the variants of a workspace share.
#[derive(Debug)]
pub struct Base {
    pub spec: VariantSpec,
    /// What its text alone shows to mean something else under NVRTC. It is read once for all the variants.
    pub(super) plain_difference: OnceLock<Option<Difference>>,
    /// Why NVRTC refuses it, if it does. Only a compile can tell, so the first answer is kept for the other variants.
    pub(super) refusal_by_nvrtc: OnceLock<Option<String>>,
    /// Some variant has begun that compile.
    pub(super) is_being_tried: AtomicBool,
}

impl Base {
    pub fn new(spec: VariantSpec) -> Arc<Self> {
        Arc::new(Self {
            spec,
            plain_difference: OnceLock::new(),
            refusal_by_nvrtc: OnceLock::new(),
            is_being_tried: AtomicBool::new(false),
        })
    }
}

impl VariantSpec {
    /// The kernel, if it is a template with its arguments, such as `ops::fill<float, 4>`.
    pub fn instantiate(&self) -> Option<&str> {
        self.kernel.as_deref().filter(|name| self.input.language == SourceLanguage::Cuda && name.contains('<'))
    }

    /// The tool's flags from the project's `[toolchain]` and then from the settings, without the target.
    pub fn flags(&self, consumer: Consumer) -> Vec<String> {
        let tool = match consumer {
            Consumer::Nvrtc => Tool::Nvrtc,
            Consumer::Nvcc => Tool::Nvcc,
            Consumer::Nvvm => Tool::Nvvm,
            Consumer::Ptxas => Tool::Ptxas,
        };
        let own = [self.toolchain.prepended(tool), &options::flags(&self.settings, consumer)].concat();
        self.default_standard(consumer, &own).into_iter().chain(own).collect()
    }

    /// Unless told, NVRTC goes by its release and nvcc by the host compiler, so the table's default is passed too. It
    /// is not where `flags` name a standard, or where the user's own nvcc command leaves it open.
    pub(super) fn default_standard(&self, consumer: Consumer, flags: &[String]) -> Option<String> {
        let is_left_open = self.input.is_built_by_nvcc && self.settings.get(&Key::STD).is_none();
        let is_wanted = consumer == Consumer::Nvrtc || (consumer == Consumer::Nvcc && !is_left_open);
        if !is_wanted || NvccFlag::all(flags).iter().any(|flag| flag.name == "--std") {
            return None;
        }
        Some(format!("--std={}", self.settings.value(&Key::STD)?))
    }

    /// The flags for ptxas that NVRTC or nvcc would not derive from their own.
    pub fn assembler_flags(&self) -> Vec<String> {
        [self.toolchain.prepended(Tool::Ptxas), &options::assembler_flags(&self.settings)].concat()
    }

    /// Whether its machine code is that of a binary, which no tool here has made.
    pub fn is_original(&self) -> bool {
        self.module.as_ref().is_some_and(|module| !module.is_assembled)
    }

    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings, ..self.clone() }
    }

    /// One of the further sources by itself. It follows the base's choice for that same source.
    pub(super) fn of_linked_source(&self, source: &Path) -> Result<Self> {
        let input = Input { source: source.into(), language: SourceLanguage::of(source)?, ..Input::clone(&self.input) };
        let base = self.base.as_ref().map(|base| base.spec.of_linked_source(source)).transpose()?;
        // The lines of the loops are those of the first source.
        let settings = self.settings.filtered(|key, _| key.unroll_line().is_none());
        Ok(Self {
            input: input.into(),
            settings,
            kernel: None,
            base: base.map(Base::new),
            module: None,
            ..self.clone()
        })
    }
}
