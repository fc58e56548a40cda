//! The WHATWG URL parser and its setters.

use rquickjs::{Ctx, Object, Result};
use url::{Url, quirks};

use crate::convert::{OrThrow, Text, lend};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "parseUrl" => parse,
        "updateUrl" => update,
        "domainToAscii" => |domain: Text<'_>| quirks::domain_to_ascii(&domain.to_str()),
        "domainToUnicode" => |domain: Text<'_>| quirks::domain_to_unicode(&domain.to_str()),
    });
    Ok(())
}

fn parse<'js>(ctx: Ctx<'js>, input: Text<'js>, base: Option<Text<'js>>) -> Result<Option<Object<'js>>> {
    let url = match base {
        Some(base) => Url::parse(&base.to_str()).and_then(|base| base.join(&input.to_str())),
        None => Url::parse(&input.to_str()),
    };
    url.ok().map(|url| components(ctx, &url)).transpose()
}

fn update<'js>(ctx: Ctx<'js>, href: String, component: String, value: Text<'js>) -> Result<Object<'js>> {
    let mut url = Url::parse(&href).or_throw(&ctx)?;
    let value = &*value.to_str();
    // The standard has a setter ignore a value that it cannot use.
    let _ignored = match component.as_str() {
        "protocol" => quirks::set_protocol(&mut url, value),
        "username" => quirks::set_username(&mut url, value),
        "password" => quirks::set_password(&mut url, value),
        "host" => quirks::set_host(&mut url, value),
        "hostname" => quirks::set_hostname(&mut url, value),
        "port" => quirks::set_port(&mut url, value),
        infallible => {
            match infallible {
                "pathname" => quirks::set_pathname(&mut url, value),
                "search" => quirks::set_search(&mut url, value),
                _ => quirks::set_hash(&mut url, value),
            }
            Ok(())
        }
    };
    components(ctx, &url)
}

fn components<'js>(ctx: Ctx<'js>, url: &Url) -> Result<Object<'js>> {
    let components = Object::new(ctx)?;
    for (name, value) in [
        ("href", quirks::href(url)),
        ("origin", &quirks::origin(url)),
        ("protocol", quirks::protocol(url)),
        ("username", quirks::username(url)),
        ("password", quirks::password(url)),
        ("host", quirks::host(url)),
        ("hostname", quirks::hostname(url)),
        ("port", quirks::port(url)),
        ("pathname", quirks::pathname(url)),
        ("search", quirks::search(url)),
        ("hash", quirks::hash(url)),
    ] {
        components.set(name, value)?;
    }
    Ok(components)
}
