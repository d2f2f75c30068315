//! Finds the source of a recorded kernel, and the flags with which that gives the program's code.

use std::path::{Path, PathBuf};

use super::Request;
use super::code::Code;
use crate::asm::listing::Listing;
use crate::asm::{Kernel, names, ptx};
use crate::compile::{self, FrontEnd, SourceLanguage};
use crate::engine::reproduction::is_code_of_program;
use crate::engine::{BuildFlags, Opening, fragment, imports, module};
use crate::options::{FrontEndChoice, Key, Settings};
use crate::project::{Consent, import};
use crate::record::Tunable;
use crate::source::cxx;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::Cancel;

/// Each may take as long to compile as the program did.
const MOST_CANDIDATES: usize = 4;
const MOST_FOLDERS: usize = 6;
const BY_HAND: &str =
    "to tune it anyway, name it as `source` in the project file, with any files that it is linked with";
const FLAGS: &str = "give `record` the build's flags, with --compile-commands, --nvcc-line, -I or -D";

struct Search<'a> {
    request: &'a Request,
    original: &'a Code,
    kernel: &'a Kernel,
    listing: &'a Listing,
    cancel: &'a Cancel,
}

/// The first source that reproduces the kernel, or else the first that has it. The error says how to get further.
pub fn find(request: &Request, original: &Code, listing: &Listing, cancel: &Cancel) -> Result<Code, String> {
    let kernel = original.kernel().map_err(|error| error.to_string())?;
    let search = Search { request, original, kernel, listing, cancel };
    let (mut near, mut failure) = (None, None);
    for (source, flags) in search.candidates() {
        match search.try_source(&source, flags) {
            Ok(code) if code.reproduces == Some(true) => return Ok(code),
            Ok(code) => _ = near.get_or_insert(code),
            Err(error) if Consent::asked_by(&error).is_some() => {
                failure = Some("its build names programs to run, so its source needs `record --trust`".into());
            }
            Err(error) => {
                let way_out = if request.opening.build_flags == BuildFlags::Found { FLAGS } else { BY_HAND };
                failure.get_or_insert(format!("{} did not give it ({error}); {way_out}", files::short(&source)));
            }
        }
    }
    near.ok_or_else(|| failure.unwrap_or_else(|| search.advice()))
}

impl Search<'_> {
    /// The file of the kernel itself, if there is line info.
    fn home(&self) -> Option<PathBuf> {
        let place = self.listing.lines.iter().find_map(|line| self.listing.places.chain(line.place).last())?;
        Some(PathBuf::from(&*place.file))
    }

    fn advice(&self) -> String {
        match self.home() {
            None => "if it is yours, build it with -lineinfo, or have the build write a compile_commands.json".into(),
            Some(home) if !is_cuda_source(&home) && home.is_file() => {
                format!("its source, {}, is not CUDA C++", files::short(&home))
            }
            Some(home) if !home.is_file() => format!("its source, {}, is not on this machine", home.display()),
            Some(home) => {
                format!("warpdial cannot tell which file instantiates it from {}; {FLAGS}", files::short(&home))
            }
        }
    }

    /// The files that may compile to the kernel, the likeliest first, each with where its flags come from.
    fn candidates(&self) -> Vec<(PathBuf, BuildFlags)> {
        let given = &self.request.opening.build_flags;
        let name = names::unqualified(names::template_name(self.kernel.short_name()));
        let is_template = self.kernel.short_name().contains('<');
        let home = self.home().filter(|home| home.is_file() && is_cuda_source(home));
        let mut sources: Vec<PathBuf> = home.iter().filter(|home| import::is_cuda(home)).cloned().collect();
        sources.extend(
            self.listing.places.all().map(|place| PathBuf::from(&*place.file)).filter(|file| import::is_cuda(file)),
        );
        if let BuildFlags::Line(line) = given {
            let words = shlex::split(line).unwrap_or_default().into_iter().map(files::absolute);
            sources.extend(words.filter(|word| import::is_cuda(word)));
        }

        let mut candidates = Vec::new();
        let databases = self.databases();
        let listed: Vec<_> = databases.iter().map(|database| import::sources(database).unwrap_or_default()).collect();
        for source in sources.into_iter().filter(|source| source.is_file()) {
            // A database beside the program is not found from the source.
            let database = databases.iter().zip(&listed).find(|(_, listed)| listed.contains(&source));
            candidates
                .push((source, database.map_or(given.clone(), |(database, _)| BuildFlags::Database(database.clone()))));
        }
        for (database, listed) in databases.iter().zip(listed) {
            let naming =
                listed.into_iter().filter(|file| files::read(file).is_ok_and(|text| cxx::mentions(&text, &name)));
            candidates
                .extend(naming.take(MOST_CANDIDATES).map(|source| (source, BuildFlags::Database(database.clone()))));
        }
        if let Some(header) = home.filter(|home| !import::is_cuda(home)) {
            // A header may need what its includer has declared, and alone it has no instance of a template.
            let includer = fragment::parent_of(&header).filter(|parent| import::is_cuda(parent));
            if !is_template {
                candidates.push((header, given.clone()));
            }
            candidates.extend(includer.map(|includer| (includer, given.clone())));
        }

        let mut distinct: Vec<(PathBuf, BuildFlags)> = Vec::new();
        for (source, flags) in candidates {
            let source = files::tidy(&files::absolute(source));
            if distinct.len() < MOST_CANDIDATES && distinct.iter().all(|(earlier, _)| *earlier != source) {
                distinct.push((source, flags));
            }
        }
        distinct
    }

    /// The one that the user names, or else those near the program and near the working folder.
    fn databases(&self) -> Vec<PathBuf> {
        match &self.request.opening.build_flags {
            BuildFlags::Database(path) => Vec::from_iter(imports::database_at(path)),
            BuildFlags::Found => {
                let anchors = [self.request.program.path.clone(), files::absolute(import::FILE_NAME)];
                anchors.iter().filter_map(|anchor| import::places(anchor).find(|place| place.is_file())).collect()
            }
            BuildFlags::Line(_) | BuildFlags::Read(_) | BuildFlags::Ignored => vec![],
        }
    }

    /// Where the build's flags are not known, headers are looked for near the source, the flags are those that the cubin
    /// has recorded, and fast math is tried. The program's code or its result then shows whether that was right.
    fn try_source(&self, source: &Path, flags: BuildFlags) -> Result<Code> {
        let found_from_source = import::places(source).find(|place| place.is_file()).map(BuildFlags::Database);
        // Flags that the project file can find again are not copied into it.
        let is_found =
            self.request.opening.build_flags == BuildFlags::Found && found_from_source.as_ref() == Some(&flags);
        let build_flags = if is_found { BuildFlags::Found } else { flags };
        let mut opening = Opening { build_flags, ..self.request.opening.clone() };
        opening.settings.set(&Key::ARCH, self.original.compiled.build.arch.to_string().as_str());
        let plain = loop {
            let error = match self.compile(source, &opening) {
                Ok(code) => break code,
                Err(error) => error,
            };
            let Some(folder) = compile::folder_of_missing_header(&error, source) else { return Err(error) };
            if opening.include.len() >= MOST_FOLDERS || opening.include.contains(&folder) {
                return Err(error);
            }
            opening.include.push(folder);
        };
        if plain.reproduces == Some(true) || plain.workspace.build.compiler.is_some() {
            return Ok(plain);
        }
        opening.settings = opening.settings.over(&self.recorded_settings());
        if plain.compiled.build.front_end == Some(FrontEnd::Nvrtc) {
            opening.settings.set(&Key::FRONT_END, FrontEndChoice::Nvcc);
        }
        let as_recorded = self.compile(source, &opening).unwrap_or(plain);
        if as_recorded.reproduces == Some(false) && self.listing.lines.iter().any(|line| line.has("FTZ")) {
            opening.settings.set(&Key::FAST_MATH, true);
            if let Ok(fast) = self.compile(source, &opening)
                && fast.reproduces == Some(true)
            {
                return Ok(fast);
            }
        }
        Ok(as_recorded)
    }

    fn recorded_settings(&self) -> Settings {
        let Some(binary) = &self.original.compiled.spec.module else { return Settings::default() };
        let mut settings = module::own_settings(&binary.extract);
        if let Some(target) = binary.extract.ptx.as_deref().and_then(ptx::target)
            && target.number != binary.extract.arch.number
        {
            settings.set(&Key::VIRTUAL_ARCH, target.virtual_name().as_str());
        }
        settings
    }

    fn compile(&self, source: &Path, opening: &Opening) -> Result<Code> {
        let workspace = &self.original.workspace;
        let open = || Code::open(&workspace.machine, &workspace.project.file, source, opening.clone(), self.cancel);
        let mut code = open();
        if self.request.trusts
            && let Err(error) = &code
            && let Some(consent) = Consent::asked_by(error)
        {
            consent.grant()?;
            code = open();
        }
        let mut code = code?;
        let wanted = names::stable(&self.kernel.name);
        let found = code.compiled.build.module.kernels.iter().find(|kernel| names::stable(&kernel.name) == wanted);
        let found = found.ok_or_else(|| Error::failed("it has no such kernel"))?;
        if found.parameters != self.kernel.parameters {
            return Err(Error::failed("its parameters have different sizes there"));
        }
        code.reproduces = Some(is_code_of_program(
            (&code.compiled.build.cubin, found),
            (&self.original.compiled.build.cubin, self.kernel),
        ));
        code.compiled.wanted = Some(found.symbol.clone());
        code.tunable = Tunable::Source;
        Ok(code)
    }
}

fn is_cuda_source(path: &Path) -> bool {
    SourceLanguage::of(path) == Ok(SourceLanguage::Cuda)
}
