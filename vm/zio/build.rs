//! The libraries are embedded by folder, which Cargo cannot see for itself.

fn main() {
    println!("cargo::rerun-if-changed=lib");
}
