//! The reference of `howdah.toml`, from the types that it is read into.

use clap_mangen::roff::{Roff, bold, roman};
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::cell;
use crate::jobs::Settings;

const INTRODUCTION: &str = "It is --config, or else ./howdah.toml or /etc/howdah/howdah.toml. Relative paths start from its \
    directory. A key may have hyphens for its underscores, and one that is unknown is refused. A time is such as \"90s\" or \
    \"36h\", and a size such as \"100MiB\".";

pub(super) struct Table {
    header: String,
    about: String,
    /// Each key, the kinds of value that it takes, and what it means.
    pub keys: Vec<[String; 3]>,
}

pub fn markdown() -> String {
    let table = |Table { header, about, keys }: Table| {
        let rows = keys.iter().map(|[key, kind, meaning]| format!("| `{key}` | {kind} | {} |\n", cell(meaning)));
        format!("\n## `{header}`\n\n{about}\n\n| key | value | |\n|---|---|---|\n{}", String::from_iter(rows))
    };
    let tables = String::from_iter(tables().into_iter().map(table));
    format!("# howdah.toml\n\n`cargo xtask docs` writes this page from the code.\n\n{INTRODUCTION}\n{tables}")
}

pub fn man_page() -> String {
    let mut page = Roff::new();
    page.control("TH", ["howdah.toml", "5"]).control("SH", ["NAME"]);
    page.text([roman("howdah.toml - the jobs, ingests and clusters of howdah")]);
    page.control("SH", ["DESCRIPTION"]).text([roman(INTRODUCTION)]);
    for Table { header, about, keys } in tables() {
        page.control("SH", [header.as_str()]).text([roman(about)]);
        for [key, kind, meaning] in keys {
            page.control("TP", []).text([bold(key), roman(format!(" ({kind})"))]).text([roman(meaning)]);
        }
    }
    page.render()
}

pub(super) fn tables() -> Vec<Table> {
    let generator = SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
    let file = generator.into_root_schema_for::<Settings>().to_value();
    let table = |(name, schema): (&String, &Value)| {
        let each = Some(&schema["additionalProperties"]).filter(|it| it.is_object());
        let header = if each.is_some() { format!("[{name}.NAME]") } else { format!("[{name}]") };
        Table { header, about: description(schema), keys: keys(each.unwrap_or(schema), "") }
    };
    properties(&file).map(table).collect()
}

fn keys(table: &Value, prefix: &str) -> Vec<[String; 3]> {
    let with_its_own = |(name, schema): (&String, &Value)| {
        let key = [format!("{prefix}{name}"), kinds(schema).join(" or "), description(schema)];
        [vec![key], keys(schema, &format!("{name}."))].concat()
    };
    properties(table).flat_map(with_its_own).collect()
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn kinds(schema: &Value) -> Vec<&'static str> {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let own = types.iter().filter_map(|name| match name.as_str()? {
        "string" => Some("text"),
        "integer" => Some("number"),
        "boolean" => Some("true or false"),
        "array" => Some("list"),
        "object" => Some("table"),
        _ => None,
    });
    own.chain(schema["anyOf"].as_array().into_iter().flatten().flat_map(kinds)).collect()
}
