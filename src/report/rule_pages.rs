//! The rules' documentation, as Markdown pages.
