//! DSH's tools under the names that we publish them by.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::failure::{Code, Failure};
use crate::text;
use crate::tool_names::{PREFIX, published_name, published_names_in};

const MAX_TOOLS: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    pub parameters: Map<String, Value>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ToolSet {
    published: Vec<ToolSchema>,
    dsh_names: Vec<String>,
    reserved_arguments: &'static [&'static str],
    bytes: usize,
}

impl ToolSet {
    /// The engine takes `reserved_arguments` for itself, so a tool's own of such a name is renamed.
    pub fn new(
        schemas: Vec<ToolSchema>,
        reserved_arguments: &'static [&'static str],
    ) -> Result<Self, Failure> {
        let invalid = |problem: crate::Text| {
            let cure = text!(
                "Turn off a plugin or MCP server in DSH.",
                "请在 DSH 中关闭某个插件或 MCP 服务。"
            );
            Failure::new(Code::ToolCatalogInvalid, problem + cure)
        };
        if schemas.len() > MAX_TOOLS {
            return Err(invalid(text!(
                "DSH offers {} tools, and the limit is {MAX_TOOLS}.",
                "DSH 提供了 {} 个工具，而上限是 {MAX_TOOLS} 个。",
                schemas.len()
            )));
        }
        let mut set = Self { reserved_arguments, ..Self::default() };
        let mut taken = HashSet::new();
        for ToolSchema { name, mut description, mut parameters } in schemas {
            let published = published_name(&name);
            if !taken.insert(published.clone()) {
                return Err(invalid(text!(
                    "Two of DSH's tools are named `{name}`.",
                    "DSH 有两个工具都叫 `{name}`。"
                )));
            }
            if published[PREFIX.len()..] != name {
                description = format!("DSH calls this tool `{name}`. {description}");
            }
            // DSH leaves both out of a tool that takes no arguments. MCP requires the first, and
            // without the second the engine passes on the arguments that it added for itself.
            parameters.entry("type").or_insert_with(|| "object".into());
            parameters.entry("properties").or_insert_with(|| Map::new().into());
            for own in reserved_arguments {
                rename_property(&mut parameters, own, &alias(own));
            }
            set.published.push(ToolSchema { name: published, description, parameters });
            set.dsh_names.push(name);
        }
        set.bytes = serde_json::to_vec(&set.published).map_or(0, |json| json.len());
        Ok(set)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// DSH's name of the tool whose schema Google refused. Google's words may name it, or give its
    /// `place` in order of name.
    pub(crate) fn refused(&self, said: &str, place: Option<usize>) -> Option<&str> {
        let named = published_names_in(said).find_map(|name| self.dsh_name(name));
        named.or_else(|| self.refused_at(place?))
    }

    /// The place is only a guess, so a schema with a plain fault is blamed first.
    fn refused_at(&self, place: usize) -> Option<&str> {
        let mut tools: Vec<_> = self.published.iter().collect();
        tools.sort_by_key(|tool| &tool.name);
        let requires_the_undefined = |tool: &&ToolSchema| {
            let required = tool.parameters.get("required").and_then(Value::as_array);
            let mut names = required.into_iter().flatten().filter_map(Value::as_str);
            names.any(|name| tool.parameters["properties"].get(name).is_none())
        };
        let placed = tools.get(place).copied();
        let faulty = placed.into_iter().chain(tools).find(requires_the_undefined);
        self.dsh_name(&faulty.or(placed)?.name)
    }

    pub fn published(&self) -> &[ToolSchema] {
        &self.published
    }

    /// Turns a call's `arguments` back into DSH's, and returns DSH's name of its tool.
    pub(crate) fn restore(&self, published: &str, arguments: &mut Value) -> Option<&str> {
        for &own in self.reserved_arguments {
            let Some(fields) = arguments.as_object_mut() else { break };
            fields.shift_remove(own);
            if let Some(value) = fields.shift_remove(&alias(own)) {
                fields.insert(own.to_owned(), value);
            }
        }
        self.dsh_name(published)
    }

    pub fn dsh_name(&self, published: &str) -> Option<&str> {
        let index = self.published.iter().position(|tool| tool.name == published)?;
        Some(&self.dsh_names[index])
    }
}

fn alias(argument: &str) -> String {
    format!("{PREFIX}{argument}")
}

fn rename_property(schema: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties")
        && let Some(property) = properties.shift_remove(from)
    {
        properties.insert(to.to_owned(), property);
        let required = schema.get_mut("required").and_then(Value::as_array_mut);
        required
            .into_iter()
            .flatten()
            .filter(|name| *name == from)
            .for_each(|name| *name = to.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool_names::{MAX_TOOL_NAME, plain};

    fn catalog(names: &[&str]) -> Result<ToolSet, Failure> {
        ToolSet::new(
            names
                .iter()
                .map(|name| ToolSchema { name: (*name).into(), ..Default::default() })
                .collect(),
            &[],
        )
    }

    #[test]
    fn odd_names_map_both_ways() {
        let long = format!("mcp__{}__create_issue", "x".repeat(300));
        let names = ["bash", "view_file", "a.b", "a/b", "a_b", "读取", "写入", "", &long];
        let set = catalog(&names).unwrap();
        for (name, tool) in names.iter().zip(set.published()) {
            assert_eq!(set.dsh_name(&tool.name), Some(*name));
            assert!(
                tool.name.len() <= MAX_TOOL_NAME && plain(&tool.name) == tool.name,
                "{}",
                tool.name
            );
        }
        assert_eq!(published_name("bash"), "dsh_bash");
        assert_eq!(published_name("a.b"), "dsh_a_b_2e7336dc");
        assert!(published_name(&long).contains("__create_issue_"));
        assert_eq!(set.published()[2].description, "DSH calls this tool `a.b`. ");
    }

    #[test]
    fn a_refused_tool_is_found_by_its_whole_name_before_its_place() {
        let set = catalog(&["read", "read_image", "a.b"]).unwrap();
        for (said, place, blamed) in [
            (
                "FunctionDeclaration 'mcp_dsh-bridge_dsh_read_image' is too deep",
                None,
                Some("read_image"),
            ),
            ("The schema of \"dsh_read\": bad", Some(0), Some("read")),
            ("Duplicate: mcp_dsh-bridge_dsh_a_b_2e7336dc.", None, Some("a.b")),
            ("Could not read the schema", Some(2), Some("read_image")),
            ("FunctionDeclaration 'dsh_reader' is too deep", None, None),
        ] {
            assert_eq!(set.refused(said, place), blamed, "{said}");
        }
    }

    #[test]
    fn a_catalog_that_cannot_be_published_says_why() {
        assert!(
            catalog(&["a", "a"])
                .unwrap_err()
                .message()
                .starts_with("Two of DSH's tools are named `a`")
        );
        assert!(
            catalog(&["a"; 1_001])
                .unwrap_err()
                .message()
                .contains("1001 tools, and the limit is 1000")
        );
    }
}
