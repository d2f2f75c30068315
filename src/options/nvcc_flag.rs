//! The words of an nvcc command, paired into flags and their values.

/// The flags that take a value, each with its short name.
const WITH_VALUE: &[(&str, &str)] = &[
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include-path", "-I"),
    ("--system-include", "-isystem"),
    ("--pre-include", "-include"),
    ("--library", "-l"),
    ("--library-path", "-L"),
    ("--output-file", "-o"),
    ("--output-directory", "-odir"),
    ("--dependency-output", "-MF"),
    ("--dependency-target-name", "-MT"),
    ("--compiler-bindir", "-ccbin"),
    ("--archiver-binary", "-arbin"),
    ("--cudart", "-cudart"),
    ("--cudadevrt", "-cudadevrt"),
    ("--libdevice-directory", "-ldir"),
    ("--target-directory", "-target-dir"),
    ("--optimize", "-O"),
    ("--dopt", "-dopt"),
    ("--Ofast-compile", "-Ofc"),
    ("--optimization-info", "-opt-info"),
    ("--x", "-x"),
    ("--std", "-std"),
    ("--machine", "-m"),
    ("--compiler-options", "-Xcompiler"),
    ("--linker-options", "-Xlinker"),
    ("--archive-options", "-Xarchive"),
    ("--ptxas-options", "-Xptxas"),
    ("--nvlink-options", "-Xnvlink"),
    ("--fatbin-options", "-Xfatbin"),
    ("--cudafe-options", "-Xcudafe"),
    ("--cicc-options", "-Xcicc"),
    ("--options-file", "-optf"),
    ("--threads", "-t"),
    ("--split-compile", "-split-compile"),
    ("--keep-dir", "-keep-dir"),
    ("--time", "-time"),
    ("--default-stream", "-default-stream"),
    ("--gpu-architecture", "-arch"),
    ("--gpu-code", "-code"),
    ("--generate-code", "-gencode"),
    ("--relocatable-device-code", "-rdc"),
    ("--maxrregcount", "-maxrregcount"),
    ("--ftz", "-ftz"),
    ("--prec-div", "-prec-div"),
    ("--prec-sqrt", "-prec-sqrt"),
    ("--fmad", "-fmad"),
    ("--jump-table-density", "-jtd"),
    ("--device-stack-protector", "-device-stack-protector"),
    ("--static-global-template-stub", "-static-global-template-stub"),
    ("--device-entity-has-hidden-visibility", "-device-entity-has-hidden-visibility"),
    ("--ftemplate-depth", "-ftemplate-depth"),
    ("--ftemplate-backtrace-limit", "-ftemplate-backtrace-limit"),
    ("--compress-mode", "-compress-mode"),
    ("--frandom-seed", "-frandom-seed"),
    ("--Werror", "-Werror"),
    ("--diag-suppress", "-diag-suppress"),
    ("--diag-warn", "-diag-warn"),
    ("--diag-error", "-diag-error"),
    ("--brief-diagnostics", "-brief-diag"),
    ("--fmax-errors", "-fmax-errors"),
    ("--entries", "-e"),
    ("--sanitize", "-sanitize"),
    ("--fdevice-sanitize", "-fdevice-sanitize"),
    ("--split-compile-extended", "-split-compile-extended"),
    ("--fdevice-time-trace", "-fdevice-time-trace"),
    ("--fdevice-time-trace-granularity", "-fdevice-time-trace-granularity"),
    ("--run-args", "-run-args"),
    ("--input-drive-prefix", "-idp"),
    ("--dependency-drive-prefix", "-ddp"),
    ("--drive-prefix", "-dp"),
    ("--qpp-config", "-qpp-config"),
    ("--host-linker-script", "-hls"),
    ("--stdlib", "-stdlib"),
    ("--apply-controls", "-apply-controls"),
    ("--tile-preview", "-tile-preview"),
    ("--tileiras-options", "-Xtileiras"),
    ("--nvprune-options", "-Xnvprune"),
];

/// Flags without a value that would pass for a one-letter flag with one.
const LOOK_JOINED: &[&str] = &["-lineinfo", "-link", "-lib", "-lto", "-ltoir"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NvccFlag {
    /// The long name of a flag that takes a value. Any other word as it is.
    pub name: String,
    pub value: Option<String>,
    /// This is how the command spells it, for a message.
    pub written: String,
}

impl NvccFlag {
    pub fn all(words: &[String]) -> Vec<Self> {
        let mut words = words.iter().cloned();
        std::iter::from_fn(|| Some(Self::read(words.next()?, &mut words))).collect()
    }

    fn read(word: String, rest: &mut impl Iterator<Item = String>) -> Self {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (word.as_str(), None),
        };
        if let Some((long, _)) = WITH_VALUE.iter().find(|(long, short)| name == *long || name == *short) {
            let next = if value.is_none() { rest.next() } else { None };
            let written = next.as_ref().map_or_else(|| word.clone(), |next| format!("{word} {next}"));
            return Self { name: (*long).into(), value: value.or(next), written };
        }
        for (long, short) in WITH_VALUE {
            let Some(value) = word.strip_prefix(short) else { continue };
            // These take their value with no space between, as in `-Iinclude` and `-O3`.
            let may_be_joined = match *short {
                "-D" | "-U" | "-I" | "-L" | "-l" | "-x" | "-isystem" => !LOOK_JOINED.contains(&name),
                "-O" | "-m" | "-t" => value.parse::<u32>().is_ok(),
                _ => false,
            };
            if may_be_joined {
                return Self { name: (*long).into(), value: Some(value.into()), written: word.clone() };
            }
        }
        Self { name: word.clone(), value: None, written: word }
    }

    /// Whether `name` is the long name of a flag that takes a value.
    pub fn takes_value(name: &str) -> bool {
        WITH_VALUE.iter().any(|(long, _)| *long == name)
    }

    /// The words of an options file. Unlike a shell, nvcc knows no single quotes, and removes double ones twice over.
    pub fn words_of_file(text: &str) -> Vec<String> {
        let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            match c {
                '"' => quoted = !quoted,
                '\\' => match chars.next() {
                    Some('"') if !word.ends_with('\\') => {}
                    escaped => word.extend(escaped.filter(|c| !matches!(c, '\n' | '\r'))),
                },
                _ if c.is_ascii_whitespace() && !quoted => words.push(std::mem::take(&mut word)),
                _ => word.push(c),
            }
        }
        words.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
    }

    /// The items of its value: nvcc splits at each comma that has no backslash before it and no quotes around it.
    pub fn items(&self) -> Vec<String> {
        let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
        let mut chars = self.value.as_deref().unwrap_or_default().chars();
        while let Some(c) = chars.next() {
            quoted ^= c == '"';
            match c {
                '\\' => item.extend(chars.next()),
                ',' if !quoted => items.push(std::mem::take(&mut item)),
                _ => item.push(c),
            }
        }
        items.into_iter().chain([item]).filter(|item| !item.is_empty()).collect()
    }

    /// The items of a value that lists files or folders, from which nvcc also removes the quotes.
    pub fn paths(&self) -> Vec<String> {
        self.items().iter().map(|item| item.replace('"', "")).collect()
    }

    /// What the preprocessor gets of an item of `-D`, which nvcc puts between double quotes for a shell. It is `None`
    /// where that shell would expand something.
    pub fn macro_after_shell(item: &str) -> Option<String> {
        let mut text = String::new();
        let mut chars = item.chars().peekable();
        while let Some(c) = chars.next() {
            match (c, chars.peek()) {
                ('\\', Some('\\' | '$' | '`')) => text.extend(chars.next()),
                ('`', _) => return None,
                ('$', Some(&next)) if next.is_ascii_alphanumeric() || "_({$?#@*!-".contains(next) => return None,
                _ => text.push(c),
            }
        }
        Some(text)
    }

    /// A `-D` or `-U` flag as an argument of nvcc, such that its text reaches the preprocessor as it is.
    pub fn escape_macro(flag: &str) -> String {
        let argument = Self::escape(&flag.replace('\\', r"\\").replace('$', r"\$").replace('`', r"\`"));
        // nvcc escapes quotes for the shell itself, but wants them in pairs.
        if flag.matches('"').count().is_multiple_of(2) { argument } else { argument.replace('"', "\\\"") }
    }

    /// This is the flag with its value, as one argument.
    pub fn word(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        }
    }

    /// `text` as one item of a value.
    pub fn escape(text: &str) -> String {
        text.replace('\\', r"\\").replace(',', r"\,")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_spelling_gives_the_long_name() {
        let words =
            shlex::split("-DA=1 -I x -isystem=/y -isystem/z -lineinfo -lm -O3 -Ofc max -arch sm_90 k.cu").unwrap();
        let expected = "--define-macro=A=1 --include-path=x --system-include=/y --system-include=/z -lineinfo \
                        --library=m --optimize=3 --Ofast-compile=max --gpu-architecture=sm_90 k.cu";
        assert_eq!(NvccFlag::all(&words).iter().map(NvccFlag::word).collect::<Vec<_>>().join(" "), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_escaped_item_comes_back(item in "[a-c,\\\\\"= é]{1,8}") {
            let flags = NvccFlag::all(&["-I".into(), NvccFlag::escape(&item)]);
            prop_assert_eq!(flags[0].items(), [item]);
        }

        #[test]
        fn an_escaped_macro_comes_through_the_shell(text in "A=[a-c,\\\\\"$`(; é]{0,8}") {
            let flags = NvccFlag::all(&[NvccFlag::escape_macro(&format!("-D{text}"))]);
            prop_assert_eq!(NvccFlag::macro_after_shell(&flags[0].items().concat()), Some(text));
        }
    }
}
