//! Themes: a style for each role, fitted to the colours that the terminal has.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use serde::Deserialize;

use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
pub const DEFAULT: &str = "dark";

/// Declares each role with its key in a theme file, and what marks it where there is no colour for its background.
macro_rules! roles {
    ($($role:ident $key:literal $plain:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Role { $($role,)* }
        const ROLES: &[(&str, Modifier)] = &[$(($key, $plain),)*];
    };
}

const NONE: Modifier = Modifier::empty();
const BOLD: Modifier = Modifier::BOLD;
const FAINT: Modifier = Modifier::DIM;
const REVERSED: Modifier = Modifier::REVERSED;
const UNDERLINED: Modifier = Modifier::UNDERLINED;

roles! {
    Text "text" NONE,
    Dim "dim" FAINT,
    Accent "accent" BOLD,
    Title "title" BOLD,
    Border "border" FAINT,
    BorderFocused "border_focused" BOLD,
    Selected "selected" REVERSED,
    SelectedUnfocused "selected_unfocused" BOLD,
    Header "header" NONE,
    Key "key" BOLD,
    Good "good" NONE,
    Bad "bad" BOLD,
    Warning "warning" NONE,
    Note "note" NONE,
    SideA "side_a" BOLD,
    SideB "side_b" BOLD,
    Bar "bar" NONE,
    Keyword "keyword" NONE,
    Type "type" NONE,
    Function "function" NONE,
    Number "number" NONE,
    String "string" NONE,
    Comment "comment" FAINT,
    Directive "directive" NONE,
    Opcode "opcode" BOLD,
    Modifier "modifier" NONE,
    Register "register" NONE,
    Predicate "predicate" NONE,
    Label "label" NONE,
    Added "added" NONE,
    Removed "removed" NONE,
    Changed "changed" NONE,
    Rewritten "rewritten" NONE,
    Moved "moved" NONE,
    Renamed "renamed" FAINT,
    AddedRow "added_row" NONE,
    RemovedRow "removed_row" NONE,
    ChangedRow "changed_row" NONE,
    ChangedOperand "changed_operand" UNDERLINED,
    Linked "linked" BOLD,
    Match "match" REVERSED,
    Definition "definition" REVERSED,
    Use "use" UNDERLINED,
}

/// How many colours the terminal has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Sixteen,
    Indexed,
    Full,
}

impl Depth {
    pub fn of_terminal() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let term = variable("TERM");
        if ["truecolor", "24bit"].contains(&variable("COLORTERM").as_str()) || term.ends_with("direct") {
            Self::Full
        } else if ["256", "kitty", "alacritty", "ghostty", "foot"].iter().any(|sign| term.contains(sign)) {
            Self::Indexed
        } else {
            Self::Sixteen
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// This bundled theme supplies whatever this one leaves out.
    inherits: Option<String>,
    #[serde(default)]
    palette: BTreeMap<String, String>,
    #[serde(default)]
    styles: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Theme {
    pub name: String,
    styles: Vec<Style>,
}

impl Theme {
    /// Gives the names of the bundled themes and of the user's own.
    pub fn names() -> Vec<String> {
        let own = files::children(&files::config_folder().join("themes"));
        let paths = BUNDLED.files().map(|file| file.path().to_owned()).chain(own);
        let mut names: Vec<_> =
            paths.filter_map(|path| Some(files::name(&path).strip_suffix(".toml")?.to_owned())).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Reads the user's theme of this name, else the bundled one.
    pub fn load(name: &str, depth: Depth) -> Result<Self> {
        let own = files::config_folder().join("themes").join(format!("{name}.toml"));
        let text = if own.exists() { files::read_text(&own)? } else { bundled(name)?.into() };
        Self::parse(name, &text, depth).map_err(|error| error.at(&own, None))
    }

    fn parse(name: &str, text: &str, depth: Depth) -> Result<Self> {
        let read = |text: &str| toml::from_str::<File>(text).map_err(|e| Error::input(e.message()));
        let mut file = read(text)?;
        let mut parent = file.inherits.clone().or(Some(DEFAULT.into()));
        while let Some(lower) = parent.map(|name| bundled(&name).and_then(read)).transpose()? {
            file.palette = lower.palette.into_iter().chain(file.palette).collect();
            file.styles = lower.styles.into_iter().chain(file.styles).collect();
            parent = lower.inherits;
        }
        let keys = || ROLES.iter().map(|(key, _)| *key);
        if let Some(unknown) = file.styles.keys().find(|key| keys().all(|known| known != *key)) {
            return Err(Error::input(format!("no style is called `{unknown}`{}", text::did_you_mean(unknown, keys()))));
        }
        let style = |&(key, plain): &(&str, Modifier)| {
            let words = file.styles.get(key).map_or("", String::as_str);
            Ok(fit(style(words, &file.palette).map_err(|why| Error::input(format!("{key}: {why}")))?, plain, depth))
        };
        Ok(Self { name: name.into(), styles: ROLES.iter().map(style).collect::<Result<_>>()? })
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }

    /// Plain text takes on the style of the row that it stands in, so that it does not wipe out the row's tint.
    pub fn inline_style(&self, role: Role) -> Style {
        if role == Role::Text { Style::new() } else { self.style(role) }
    }

    /// Makes any text printable, and styles it.
    pub fn span(&self, role: Role, text: impl AsRef<str>) -> Span<'static> {
        Span::styled(text::printable(text.as_ref()).into_owned(), self.inline_style(role))
    }
}

/// The default theme is in full colour here.
#[cfg(test)]
impl Default for Theme {
    fn default() -> Self {
        bundled(DEFAULT)
            .and_then(|text| Self::parse(DEFAULT, text, Depth::Full))
            .expect("the bundled themes are tested")
    }
}

fn bundled(name: &str) -> Result<&'static str> {
    let text = BUNDLED.get_file(format!("{name}.toml")).and_then(|file| file.contents_utf8());
    text.ok_or_else(|| Error::input(format!("no theme is called `{name}`; there are {}", Theme::names().join(", "))))
}

/// Reads words such as `bold red on #202020`.
fn style(words: &str, palette: &BTreeMap<String, String>) -> Result<Style, String> {
    let colour = |word: &str| {
        let colour = palette.get(word).map_or(word, String::as_str).parse::<Color>();
        colour
            .map_err(|_| format!("`{word}` is not a colour; write #rrggbb, a terminal's colour or one of the palette"))
    };
    let mut words = words.split_whitespace();
    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.bold(),
            "faint" => style.dim(),
            "italic" => style.italic(),
            "underlined" => style.underlined(),
            "reversed" => style.reversed(),
            "on" => style.bg(colour(words.next().unwrap_or_default())?),
            _ => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

/// With few colours a background would drown the text, so the role's `plain` mark takes its place.
fn fit(style: Style, plain: Modifier, depth: Depth) -> Style {
    match depth {
        Depth::Full => style,
        Depth::Indexed => Style { fg: style.fg.map(indexed), bg: style.bg.map(indexed), ..style },
        Depth::Sixteen => {
            let fg = if style.bg.is_none() { style.fg.and_then(by_hue) } else { None };
            Style { fg, bg: None, ..style }.add_modifier(if fg.is_none() { plain } else { NONE })
        }
        Depth::None => Style::new().add_modifier(style.add_modifier | plain),
    }
}

/// Gives the nearest of the 256 colours: one of the 6×6×6 cube, or of the 24 greys.
fn indexed(colour: Color) -> Color {
    let Color::Rgb(r, g, b) = colour else { return colour };
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let cube = (0..216).map(|n| (16 + n, [level(n / 36), level(n / 6 % 6), level(n % 6)]));
    let greys = (0..24).map(|n| (232 + n, [8 + 10 * n; 3]));
    let distance = |(_, other): &(u8, [u8; 3])| {
        other.iter().zip([r, g, b]).map(|(x, y)| u32::from(x.abs_diff(y)).pow(2)).sum::<u32>()
    };
    cube.chain(greys).min_by_key(distance).map_or(colour, |(index, _)| Color::Indexed(index))
}

/// Gives the terminal's own colour of that hue. A grey has none, and so reads on any background.
fn by_hue(colour: Color) -> Option<Color> {
    let Color::Rgb(r, g, b) = colour else { return Some(colour) };
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    if high - low <= 55 {
        return None;
    }
    let lit = |part: u8| usize::from(part - low > (high - low) / 2);
    let hues = [Color::Red, Color::Green, Color::Yellow, Color::Blue, Color::Magenta, Color::Cyan];
    hues.get((lit(r) + 2 * lit(g) + 4 * lit(b)).wrapping_sub(1)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bundled_theme_styles_every_role_at_every_depth() {
        for name in ["dark", "light", "colour-blind", "terminal"] {
            let [full, indexed, sixteen, none] = [Depth::Full, Depth::Indexed, Depth::Sixteen, Depth::None]
                .map(|depth| Theme::parse(name, bundled(name).unwrap(), depth).unwrap().styles);
            let colours = |styles: &[Style]| styles.iter().flat_map(|s| [s.fg, s.bg]).flatten().collect::<Vec<_>>();
            assert!(name == "terminal" || full.iter().all(|style| *style != Style::new()), "{name}");
            assert!(colours(&indexed).iter().all(|colour| !matches!(colour, Color::Rgb(..))));
            assert!(colours(&sixteen).iter().all(|colour| !matches!(colour, Color::Rgb(..) | Color::Indexed(_))));
            assert_eq!(colours(&none), []);
            assert!(none[Role::Selected as usize].add_modifier.contains(REVERSED));
        }
    }

    #[test]
    fn a_user_s_theme_changes_only_what_it_names() {
        let theme = Theme::parse("own", "palette.green = '#010203'\nstyles.bad = 'bold blue'", Depth::Full).unwrap();
        assert_eq!(theme.style(Role::Good).fg, Some(Color::Rgb(1, 2, 3)));
        assert_eq!(theme.style(Role::Note), Theme::default().style(Role::Note));
        assert!(Theme::parse("own", "styles.acent = 'red'", Depth::Full).unwrap_err().message().contains("`accent`"));
    }
}
