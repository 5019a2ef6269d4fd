fn main() {
    // On macOS the interpreter's symbols must stay undefined until the module loads.
    pyo3_build_config::add_extension_module_link_args();
}
