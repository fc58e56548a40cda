//! All that an engine can reach while it is built: a stopped clock and fixed random bytes, so that
//! the same inputs give the same snapshot.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, ResourceType, Val};
use wasmtime::{Result, bail};

pub fn linker(component: &Component) -> Result<Linker<()>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    for (interface, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(interface)?;
        for (name, item) in items.exports(engine) {
            let qualified = format!("{}#{name}", interface.split('@').next().unwrap_or(interface));
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => {
                    instance.func_new(name, move |_, _, arguments, results| {
                        if let (Some(answer), [result]) = (answer(&qualified, arguments)?, results) {
                            *result = answer;
                        }
                        Ok(())
                    })?
                }
                _ => {}
            }
        }
    }
    Ok(linker)
}

fn answer(import: &str, arguments: &[Val]) -> Result<Option<Val>> {
    let function = import.rsplit('/').next().unwrap_or(import);
    let datetime =
        |nanos| Val::Record(vec![("seconds".into(), Val::U64(0)), ("nanoseconds".into(), Val::U32(nanos))]);
    Ok(Some(match (function, arguments) {
        ("output#write", [_, Val::String(text)]) => {
            eprint!("{text}");
            return Ok(None);
        }
        ("mcp#now" | "monotonic-clock#now", _) => Val::U64(0),
        ("monotonic-clock#resolution", _) => Val::U64(1000),
        ("wall-clock#now", _) => datetime(0),
        ("wall-clock#resolution", _) => datetime(1000),
        ("random#get-random-bytes" | "insecure#get-insecure-random-bytes", [Val::U64(length)]) => {
            Val::List((0..*length).map(|index| Val::U8((index * 167 + 13) as u8)).collect())
        }
        ("random#get-random-u64" | "insecure#get-insecure-random-u64", _) => Val::U64(1),
        ("insecure-seed#insecure-seed", _) => Val::Tuple(vec![Val::U64(1), Val::U64(2)]),
        ("environment#get-environment" | "environment#get-arguments" | "preopens#get-directories", _) => {
            Val::List(Vec::new())
        }
        ("environment#initial-cwd", _) => Val::Option(None),
        _ => bail!("`{import}` was called before the snapshot, where it does not exist"),
    }))
}
