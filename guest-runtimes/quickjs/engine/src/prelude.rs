//! Lets the prelude's modules import one another.

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Error, Module, Result};

use crate::SourceFile;

pub(crate) struct RelativePaths;

impl Resolver for RelativePaths {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let mut path: Vec<&str> = base.split('/').collect();
        path.pop();
        for step in name.split('/') {
            match step {
                "." => {}
                ".." => drop(path.pop()),
                _ => path.push(step),
            }
        }
        Ok(path.join("/"))
    }
}

pub(crate) struct Sources(pub(crate) Vec<SourceFile>);

impl Loader for Sources {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let file = self.0.iter().find(|file| file.path == name);
        let file = file.ok_or_else(|| Error::new_loading(name))?;
        Module::declare(ctx.clone(), name, file.text.as_str())
    }
}
