//! The results are Markdown tables.

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}
