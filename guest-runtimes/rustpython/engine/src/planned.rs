//! A survey's findings as Python values.

use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine};

use crate::common::planned::{self, Call, Findings, Literal};

/// The sites, and the strings that the script compares; see `survey` in `_engine.pyi`.
pub fn findings(source: &str, vm: &VirtualMachine) -> PyResult<(Vec<PyObjectRef>, Vec<PyObjectRef>)> {
    let Findings { calls, compared } = planned::findings(source);
    let mut sites = Vec::new();
    for Call { line, callee, positional, keywords } in calls {
        let callee = vm.ctx.new_tuple(callee.into_iter().map(|name| vm.new_pyobj(name)).collect());
        let positional = vm.ctx.new_tuple(values(positional, vm)?);
        sites.push(vm.new_pyobj((line, callee, positional, value(keywords, vm)?)));
    }
    Ok((sites, compared.into_iter().map(|text| vm.new_pyobj(text)).collect()))
}

fn values(literals: Vec<Literal>, vm: &VirtualMachine) -> PyResult<Vec<PyObjectRef>> {
    literals.into_iter().map(|literal| value(literal, vm)).collect()
}

fn value(literal: Literal, vm: &VirtualMachine) -> PyResult {
    Ok(match literal {
        Literal::Computed => vm.ctx.ellipsis.clone().into(),
        Literal::None => vm.ctx.none(),
        Literal::Bool(truth) => vm.new_pyobj(truth),
        Literal::Int(integer) => vm.new_pyobj(integer),
        Literal::Float(float) => vm.new_pyobj(float),
        Literal::Str(text) => vm.new_pyobj(text),
        Literal::List(items) => vm.ctx.new_list(values(items, vm)?).into(),
        Literal::Dict(members) => {
            let dict = vm.ctx.new_dict();
            for (key, member) in members {
                dict.set_item(&*value(key, vm)?, value(member, vm)?, vm)?;
            }
            dict.into()
        }
    })
}
