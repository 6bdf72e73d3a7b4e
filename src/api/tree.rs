//! A parsed file.

use super::Finding;
use crate::printer::{Node, Parsed};
use crate::syntax::Source;
use crate::syntax::tree::Tree;

/// What was written in a file, with names not resolved. [`parse`](crate::parse) makes one.
#[derive(Debug)]
pub struct SyntaxTree {
    source: Source,
    trees: Vec<Tree>,
    errors: Vec<Finding>,
}

impl SyntaxTree {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let Parsed { source, trees, errors } = Parsed::read(bytes);
        let errors = errors.into_iter().map(|error| Finding::syntax(error, &source)).collect();
        Self { source, trees, errors }
    }

    /// One node per module: one, or as many as a dump holds, or none if the file is not PTX.
    pub fn modules(&self) -> impl Iterator<Item = Node<'_>> {
        self.trees.iter().map(|tree| Node::module(self.text(), tree))
    }

    /// The syntax errors, in order of position.
    pub fn errors(&self) -> &[Finding] {
        &self.errors
    }

    /// The decoded text.
    pub fn text(&self) -> &str {
        self.source.text()
    }

    /// The line, counted from 1, on which one of this tree's nodes starts.
    pub fn line(&self, node: Node<'_>) -> u32 {
        self.source.line(node.range().start as u32)
    }
}
