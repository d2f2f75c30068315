//! What stands between `define.` and the value: `TILE`, `SQUARE(x)` or `TILE@12`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MacroHead<'a> {
    pub name: &'a str,
    /// They come with their parentheses. Most macros have none.
    pub parameters: &'a str,
    /// It picks one of the name's definitions: a line, a file and a line, or the name of a scope.
    pub place: Option<&'a str>,
}

impl<'a> MacroHead<'a> {
    pub fn read(head: &'a str) -> Self {
        let (signature, place) = match head.split_once('@') {
            Some((signature, place)) if !place.is_empty() => (signature, Some(place)),
            _ => (head, None),
        };
        let (name, parameters) = match signature.find('(') {
            Some(open) if signature.ends_with(')') => signature.split_at(open),
            _ => (signature, ""),
        };
        Self { name, parameters, place }
    }
}
