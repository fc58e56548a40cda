//! Adds to an engine four exports by which the host saves and restores its memory.
//!
//! A component hides its memory, and an engine cannot overwrite its own while its allocator is in use.
//! So a module of tiny functions is linked in beside it.

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, CodeSection, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentSection, ComponentTypeSection, ComponentValType,
    ConstExpr, EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection, GlobalType,
    ImportSection, InstanceSection, InstructionSink, MemArg, MemoryType, Module, ModuleArg, ModuleSection,
    PrimitiveValType, TypeSection, ValType,
};
use wasmparser::{Parser, Payload, ValidPayload, Validator, WasmFeatures};

use wasmtime::{Result, bail};

/// Where `memory-read` leaves its answer. A linker puts nothing this low.
const RETURN_AREA: i32 = 16;

/// The new exports:
///
/// ```wit
/// memory-grow: func(pages: u32) -> u32;
/// memory-read: func(address: u32, length: u32) -> list<u8>;
/// memory-seek: func(address: u32);
/// memory-write: func(bytes: list<u8>);
/// ```
pub fn add(mut component: Vec<u8>) -> Result<Vec<u8>> {
    let next = count_items(&component)?;
    ModuleSection(&accessors()).append_to_component(&mut component);

    let mut instances = InstanceSection::new();
    instances.export_items([("memory", ExportKind::Memory, 0)]);
    instances.instantiate(next.module, [("engine", ModuleArg::Instance(next.core_instance))]);
    instances.append_to_component(&mut component);

    let mut aliases = ComponentAliasSection::new();
    for name in ["grow", "read", "seek", "write", "realloc"] {
        aliases.alias(Alias::CoreInstanceExport {
            instance: next.core_instance + 1,
            kind: ExportKind::Func,
            name,
        });
    }
    aliases.append_to_component(&mut component);

    let (number, bytes) =
        (ComponentValType::Primitive(PrimitiveValType::U32), ComponentValType::Type(next.ty));
    let mut types = ComponentTypeSection::new();
    types.defined_type().list(PrimitiveValType::U8);
    types.function().params([("pages", number)]).result(Some(number));
    types.function().params([("address", number), ("length", number)]).result(Some(bytes));
    types.function().params([("address", number)]).result(None);
    types.function().params([("bytes", bytes)]).result(None);
    types.append_to_component(&mut component);

    let (mut functions, mut exports) = (CanonicalFunctionSection::new(), ComponentExportSection::new());
    let options = [CanonicalOption::Memory(0), CanonicalOption::Realloc(next.core_function + 4)];
    for (index, name) in (0..).zip(["memory-grow", "memory-read", "memory-seek", "memory-write"]) {
        functions.lift(next.core_function + index, next.ty + 1 + index, options);
        exports.export(name, ComponentExportKind::Func, next.function + index, None);
    }
    functions.append_to_component(&mut component);
    exports.append_to_component(&mut component);
    Ok(component)
}

/// The index that the next item of each kind will get.
struct Counts {
    module: u32,
    core_instance: u32,
    core_function: u32,
    ty: u32,
    function: u32,
}

fn count_items(component: &[u8]) -> Result<Counts> {
    let (mut validator, mut depth) = (Validator::new_with_features(WasmFeatures::all()), 0);
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload?;
        match (validator.payload(&payload)?, payload) {
            (_, Payload::Version { .. }) => depth += 1,
            (ValidPayload::End(_), _) if depth > 1 => depth -= 1,
            (ValidPayload::End(types), _) => {
                let types = types.as_ref();

                return Ok(Counts {
                    module: types.module_count(),
                    core_instance: types.core_instance_count(),
                    core_function: types.function_count(),
                    ty: types.component_type_count(),
                    function: types.component_function_count(),
                });
            }
            _ => {}
        }
    }
    bail!("the engine is cut short")
}

/// `write` has nothing to do: to pass it the bytes, Wasmtime copies them to the address that
/// `realloc` gives, which is the one that `seek` set.
fn accessors() -> Module {
    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
    let mut define = |name, parameters, results, body: fn(&mut InstructionSink)| {
        let (index, mut function) = (functions.len(), Function::new([]));
        types.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
        functions.function(index);
        exports.export(name, ExportKind::Func, index);
        body(&mut function.instructions());
        function.instructions().end();
        code.function(&function);
    };
    define("grow", 1, 1, |code| _ = code.local_get(0).memory_grow(0));
    define("read", 2, 1, |code| {
        let field = |offset| MemArg { offset, align: 2, memory_index: 0 };
        code.i32_const(RETURN_AREA).local_get(0).i32_store(field(0));
        code.i32_const(RETURN_AREA).local_get(1).i32_store(field(4));
        code.i32_const(RETURN_AREA);
    });
    define("seek", 1, 0, |code| _ = code.local_get(0).global_set(0));
    define("write", 2, 0, |_| {});
    define("realloc", 4, 1, |code| _ = code.global_get(0));

    let (mut imports, mut globals, mut module) = (ImportSection::new(), GlobalSection::new(), Module::new());
    let memory =
        MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None };
    imports.import("engine", "memory", EntityType::Memory(memory));
    globals.global(
        GlobalType { val_type: ValType::I32, mutable: true, shared: false },
        &ConstExpr::i32_const(0),
    );
    module
        .section(&types)
        .section(&imports)
        .section(&functions)
        .section(&globals)
        .section(&exports)
        .section(&code);
    module
}
