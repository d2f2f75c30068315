//! The lists of values that people type after `--vary KEY=`: where they split, and what a range stands for.

use crate::support::diagnostic::{Error, Result};

const LONGEST_RANGE: usize = 100_000;

/// The items of `a,b`, of numbers with spaces between them, or with `unwraps_brackets` of `[a, b]`.
pub fn items(list: &str, unwraps_brackets: bool) -> Vec<String> {
    let items = split(list);
    let [only] = &items[..] else { return items };
    if unwraps_brackets && let Some(inner) = only.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return split(inner);
    }
    if only.split_whitespace().all(|word| word.parse::<u64>().is_ok()) {
        return only.split_whitespace().map(str::to_owned).collect();
    }
    items
}

/// Splits at the commas that no bracket, quote or backslash protects.
fn split(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    // What closes each bracket or quote that is open, the innermost last.
    let mut closers = Vec::new();
    let mut characters = list.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        if character == '\\' && rest.starts_with(',') {
            item.extend(characters.next());
            continue;
        }
        if character == ',' && closers.is_empty() {
            items.push(std::mem::take(&mut item));
            continue;
        }
        let is_quoted = matches!(closers.last(), Some('"' | '\''));
        if closers.last() == Some(&character) {
            closers.pop();
        } else if !is_quoted {
            closers.extend(closer(&item, character, rest));
        }
        item.push(character);
    }
    items.push(item);
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// What closes the bracket or quote that `character` opens, if it opens one between `before` and `after`.
fn closer(before: &str, character: char, after: &str) -> Option<char> {
    let closer = match character {
        // `1<<4` and `a<=b` open nothing, and nor does the separator in `1'000`.
        '<' if after.starts_with(['<', '=']) || before.ends_with('<') => return None,
        '\'' if before.ends_with(|digit: char| digit.is_ascii_digit()) => return None,
        '(' => ')',
        '[' => ']',
        '{' => '}',
        '<' => '>',
        '"' | '\'' => character,
        _ => return None,
    };
    after.contains(closer).then_some(closer)
}

/// The numbers of `1..4`, `32..128+32` or `16..256*2`, each with both ends. Any other item is no range.
pub fn range(item: &str) -> Result<Option<Vec<i64>>> {
    let Some((first, rest)) = item.split_once("..") else { return Ok(None) };
    let rest = rest.trim_start_matches('=');
    let (last, step) = rest.split_once(['+', ':', '*']).unwrap_or((rest, "1"));
    let [Ok(first), Ok(last), Ok(step)] = [first, last, step].map(|number| number.trim().parse::<i64>()) else {
        return Ok(None);
    };
    let is_geometric = rest.contains('*');
    let next = |number: &i64| if is_geometric { number.checked_mul(step) } else { number.checked_add(step) };
    if first > last || next(&first).is_some_and(|second| second <= first) {
        let way_out = "write one like 1..4, 32..128+32 or 16..256*2";
        return Err(Error::input(format!("the range `{item}` does not rise; {way_out}")));
    }
    let rising = std::iter::successors(Some(first), next).take_while(|&number| number <= last);
    let numbers: Vec<_> = rising.take(LONGEST_RANGE + 1).collect();
    if numbers.len() > LONGEST_RANGE {
        let way_out = "give it a step, like +32 or *2";
        return Err(Error::input(format!("the range `{item}` has over {LONGEST_RANGE} values; {way_out}")));
    }
    Ok(Some(numbers))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_list_splits_back_into_its_values(values in prop::collection::vec("[a-z]{1,3}(<[a-z], ?[0-9]>|\\([0-9],[0-9]\\))?", 1..5)) {
            prop_assert_eq!(split(&values.join(",")), values);
        }
    }
}
