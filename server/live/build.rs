//! The firmware's sources are embedded by folder, which Cargo cannot see for itself.

fn main() {
    println!("cargo::rerun-if-changed=../../vm/core/src");
    for folder in ["loader", "c", "stock"] {
        println!("cargo::rerun-if-changed=../../vm/firmware/{folder}");
    }
}
