//! The types that both languages can spell. Schemas and observed results are reduced to these.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Any,
    Null,
    Boolean,
    Integer,
    Number,
    String,
    /// A string, number or boolean.
    Literal(Value),
    Array(Box<Type>),
    Object(Object),
    /// Two or more types, none of them a union or `Any`.
    Union(Vec<Type>),
    /// A position in [`Model::definitions`].
    Named(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Object {
    pub fields: Vec<Field>,
    /// The type under any other key, where other keys are expected.
    pub rest: Option<Box<Type>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub name: String,
    pub is_required: bool,
    pub value: Type,
    /// The description and the constraints, on one line.
    pub note: String,
}

/// A type, with the objects that it uses more than once.
pub(super) struct Model<Root = Type> {
    pub root: Root,
    pub definitions: Vec<Definition>,
}

#[derive(Clone)]
pub(super) struct Definition {
    /// ASCII letters and digits, unique among a tool's arguments and result.
    pub name: String,
    pub object: Object,
}

impl Type {
    pub fn union(members: impl IntoIterator<Item = Type>) -> Type {
        let mut members = members.into_iter();
        let mut distinct = match members.next() {
            Some(Type::Union(first)) => first,
            first => Vec::from_iter(first),
        };
        for member in members {
            for member in member.alternatives() {
                if !distinct.contains(member) {
                    distinct.push(member.clone());
                }
            }
        }
        match distinct.len() {
            _ if distinct.contains(&Type::Any) => Type::Any,
            0 => Type::Any,
            1 => distinct.remove(0),
            _ => Type::Union(distinct),
        }
    }

    /// A union's members, or else the type alone.
    pub fn alternatives(&self) -> &[Type] {
        match self {
            Type::Union(members) => members,
            other => std::slice::from_ref(other),
        }
    }

    pub fn as_object<'a>(&'a self, definitions: &'a [Definition]) -> Option<&'a Object> {
        match self {
            Type::Object(object) => Some(object),
            Type::Named(position) => Some(&definitions[*position].object),
            _ => None,
        }
    }

    /// The type of an array's items.
    pub fn item(&self) -> Option<&Type> {
        match self {
            Type::Array(item) => Some(item),
            _ => None,
        }
    }

    fn for_each_text(&self, each: &mut dyn FnMut(&str)) {
        match self {
            Type::Literal(Value::String(text)) => each(text),
            Type::Array(item) => item.for_each_text(each),
            Type::Object(object) => object.for_each_text(each),
            Type::Union(members) => members.iter().for_each(|member| member.for_each_text(each)),
            _ => {}
        }
    }
}

impl Object {
    pub fn map_of(value: Type) -> Self {
        Self { fields: Vec::new(), rest: Some(Box::new(value)) }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn required_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_required)
    }

    fn for_each_text(&self, each: &mut dyn FnMut(&str)) {
        for field in &self.fields {
            each(&field.name);
            each(&field.note);
            field.value.for_each_text(each);
        }
    }
}

impl Model<Object> {
    /// Calls `each` with every field name, note and string literal.
    pub fn for_each_text(&self, each: &mut dyn FnMut(&str)) {
        self.root.for_each_text(each);
        self.definitions.iter().for_each(|definition| definition.object.for_each_text(each));
    }
}
