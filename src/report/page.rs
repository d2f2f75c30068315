//! An HTML page that needs nothing else, from one of the templates in assets/pages.

use minijinja::value::Serde;
use serde_json::Value;

use crate::support::text::printable;

/// A name that ends in `.html` makes every value that its template prints escaped.
const TEMPLATES: [(&str, &str); 3] = [
    ("frame.html", include_str!("../../assets/pages/frame.html")),
    ("scan.html", include_str!("../../assets/pages/scan.html")),
    ("sweep.html", include_str!("../../assets/pages/sweep.html")),
];

pub fn render(name: &str, mut context: Value) -> String {
    make_printable(&mut context);
    let mut templates = minijinja::Environment::new();
    for (name, text) in TEMPLATES {
        templates.add_template(name, text).expect("the template is valid");
    }
    templates.get_template(name).and_then(|page| page.render(Serde(&context))).expect("the template takes any report")
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}
