//! Making descriptors and attributes of the syntax that declares them. Nothing is looked up here.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::{AttributeNotes, Checker, DescriptorNotes, Lazy, Scope, Text, primitive};
use crate::modules::ModuleId;
use crate::program::{Attribute, AttributeId, Descriptor, DescriptorId, Form, Nature, Repr, Scalar};
use crate::syntax::{Decl, DeclKind, Desc, ExprId, ExprKind, Item, List, Name, Property, Role, Symbol};

impl Checker<'_> {
    /// Declares the root, the prelude, and the modules down to the main one.
    pub(super) fn declare_root(&mut self) {
        let root = self.modules.root();
        let decl = self.modules.decl(root);
        let Decl { name, desc, .. } = self.modules.ast[decl];
        self.root = self.add_descriptor(Text::Desc(desc), Form::Module, Some(name), None);
        self.notes_mut(self.root).module = Some(root);

        let beta = self.modules.child(root, Symbol::BETA).expect("the prelude is built in");
        let beta = self.module_descriptor(beta);
        let find = |checker: &Self, number| {
            let has_number = |&attribute: &AttributeId| checker.declared_primitive(attribute) == Some(number);
            checker.program[beta].attributes.iter().copied().find(has_number).expect("the prelude has every type")
        };
        let [object, value, none, integer, char, boolean, float] =
            [primitive::OBJECT, primitive::VALUE, primitive::NONE, 1, 3, 4, 9]
                .map(|number| self.descriptor_of(find(self, number)));
        let (scalars, array) = ([integer, char, boolean, float], find(self, primitive::ARRAY));
        self.prelude = super::Prelude { object, value, none, scalars, array };
        (self.program[value].nature, self.program[value].has_block) = (Nature::Value, false);
        for (descriptor, scalar) in
            scalars.into_iter().zip([Scalar::Integer, Scalar::Char, Scalar::Boolean, Scalar::Float])
        {
            self.program[descriptor].nature = Nature::Scalar(scalar);
            self.program[descriptor].has_block = false;
            self.program.set_parent(descriptor, value);
            self.notes_mut(descriptor).parent = Lazy::Known(());
        }
        self.main = self.module_descriptor(self.modules.main());
    }

    /// The descriptor of a module, which thereby is part of the program.
    pub(super) fn module_descriptor(&mut self, module: ModuleId) -> DescriptorId {
        let Some(parent) = self.modules.parent(module) else { return self.root };
        let owner = self.module_descriptor(parent);
        let attribute = self.module_attribute(owner, module);
        self.admit(attribute);
        self.descriptor_of(attribute)
    }

    pub(super) fn module_attribute(&mut self, owner: DescriptorId, module: ModuleId) -> AttributeId {
        if let Some(&attribute) = self.module_attributes.get(&module) {
            return attribute;
        }
        let spelling = self.modules.name(module).to_owned();
        let name = self.modules.ast.names.name(&spelling, Span::NONE);
        let attribute = self.add_attribute(owner, name, DeclKind::Obj, Role::Plain, None);
        self.attributes[attribute.index()].module = Some(module);
        self.module_attributes.insert(module, attribute);
        attribute
    }

    /// The descriptor of a pattern, a virtual, a binding, a label or a module.
    pub(super) fn descriptor_of(&mut self, attribute: AttributeId) -> DescriptorId {
        let Attribute { name, owner, kind, descriptor, .. } = self.program[attribute];
        if let Some(descriptor) = descriptor {
            return descriptor;
        }
        let AttributeNotes { text, module, .. } = self.attributes[attribute.index()];
        let around = Some(Scope::inside(owner));
        let descriptor = if let Some(module) = module {
            let decl = self.modules.decl(module);
            let Decl { name, desc, .. } = self.modules.ast[decl];
            let descriptor = self.add_descriptor(Text::Desc(desc), Form::Module, Some(name), around);
            let is_library =
                self.program[descriptor].is_built_in || module != self.modules.main() && self.is_in_lib(descriptor);
            let notes = self.notes_mut(descriptor);
            (notes.module, notes.is_library) = (Some(module), is_library);
            descriptor
        } else {
            let form = match kind {
                DeclKind::Pattern => Form::Pattern,
                DeclKind::Do => Form::Block,
                DeclKind::Obj => Form::Part(attribute),
                _ => Form::Binding,
            };
            self.add_descriptor(text.expect("only modules have no text"), form, Some(name), around)
        };
        self.notes_mut(descriptor).attribute = Some(attribute);
        *self.program[attribute].descriptor.insert(descriptor)
    }

    fn is_in_lib(&self, descriptor: DescriptorId) -> bool {
        let is_lib = |level: DescriptorId| {
            self.program[level].enclosing == Some(self.root) && self.notes(level).label == Some(Symbol::LIB)
        };
        self.program.nest(descriptor).any(is_lib)
    }

    /// The singular descriptor that `text` makes where it stands.
    pub(super) fn singular(&mut self, text: Text, form: Form, scope: Scope) -> DescriptorId {
        let key = (text, scope, form == Form::Type);
        if let Some(&descriptor) = self.singulars.get(&key) {
            return descriptor;
        }
        let descriptor = self.add_descriptor(text, form, None, Some(scope));
        self.singulars.insert(key, descriptor);
        descriptor
    }

    pub(super) fn add_descriptor(
        &mut self,
        text: Text,
        form: Form,
        name: Option<Name>,
        around: Option<Scope>,
    ) -> DescriptorId {
        let id = DescriptorId(self.descriptors.len() as u32);
        let Desc { signature, items, has_block, span, superpattern } = self.syntax(text);
        let enclosing = around.map(|scope| scope.descriptor);
        let is_static = match form {
            Form::Module => true,
            Form::Part(_) => enclosing.is_some_and(|holder| self.program[holder].is_static),
            _ => false,
        };
        self.program.descriptors.push(Descriptor {
            name: name.or_else(|| self.last_name(superpattern?)),
            span: name.map_or(span, |name| name.span.or(span)),
            form,
            nature: Nature::Object,
            enclosing,
            parent: None,
            depth: 0,
            shortcut: None,
            is_static,
            is_built_in: self.modules.is_built_in(span.source),
            has_block,
            attributes: Vec::new(),
            formals: Vec::new(),
            result: None,
            unit_factor: 1.0,
            code: None,
        });
        self.descriptors.push(DescriptorNotes {
            text,
            in_header: around.is_some_and(|scope| scope.is_header),
            label: name.map(|name| name.symbol),
            attribute: None,
            module: None,
            is_library: enclosing.map_or(self.program[id].is_built_in, |outer| self.notes(outer).is_library),
            primitive: None,
            names: FxHashMap::default(),
            signature_length: signature.len(),
            parent: Lazy::Unasked,
            parent_origin: None,
            parent_path: None,
            alias: None,
            supplied: Vec::new(),
            includes: Vec::new(),
            opened: Vec::new(),
            embodied: Vec::new(),
            receiver: None,
            answer: None,
            has_inner: false,
            is_abstract: false,
            is_shaped: Lazy::Unasked,
            fields: 0,
            own_type: None,
        });
        let declarations = self.modules.ast[items].iter().filter(|item| matches!(item, Item::Decl(_))).count();
        self.notes_mut(id).names.reserve(signature.len() + declarations);
        for decl in signature {
            self.declare(id, self.modules.ast[decl]);
        }
        for item in items {
            match self.modules.ast[item] {
                Item::Decl(decl) => self.declare(id, self.modules.ast[decl]),
                Item::Property(property) => self.note_property(id, property),
                Item::Statement(_) => {}
            }
        }
        id
    }

    /// The parts of a descriptor's text.
    pub(super) fn syntax(&self, text: Text) -> Desc {
        let ast = &self.modules.ast;
        let bare = |expr: ExprId, superpattern: Option<ExprId>| {
            let has_block = superpattern.is_none();
            Desc { superpattern, signature: List::EMPTY, items: List::EMPTY, has_block, span: ast[expr].span }
        };
        match text {
            Text::Desc(desc) => ast[desc],
            Text::Head(expr) => bare(expr, Some(expr)),
            Text::Statement(expr) => bare(expr, None),
        }
    }

    pub(super) fn syntax_of(&self, descriptor: DescriptorId) -> Desc {
        self.syntax(self.notes(descriptor).text)
    }

    /// The name that a path ends in.
    pub(super) fn last_name(&self, path: ExprId) -> Option<Name> {
        match self.modules.ast[path].kind {
            ExprKind::Invoke { name, .. } => Some(name),
            ExprKind::Pattern(path) => self.last_name(path),
            _ => None,
        }
    }

    fn declare(&mut self, owner: DescriptorId, Decl { mut name, kind, role, desc }: Decl) {
        let is_prolonged = self.spelling(name).len() > 1 && self.spelling(name).ends_with('$');
        if is_prolonged {
            let stem = self.spelling(name).trim_end_matches('$').to_owned();
            name.symbol = self.modules.ast.names.symbol(&stem);
        }
        let attribute = self.add_attribute(owner, name, kind, role, Some(Text::Desc(desc)));
        self.program[owner].attributes.push(attribute);
        let Some(earlier) = self.notes_mut(owner).names.insert(name.symbol, attribute) else { return };
        let earlier_name = self.program[earlier].name;
        let in_signature =
            self.program[owner].attributes.iter().take(self.notes(owner).signature_length).any(|&it| it == earlier);
        if is_prolonged {
            self.attributes[attribute.index()].namesake = Some(earlier);
        } else if !in_signature {
            let message = format!("`{}` is declared twice", self.spelling(name));
            let error = Diagnostic::error(name.span, message).with_related(earlier_name.span, "first declared here");
            let differs = name.spelling != earlier_name.spelling;
            self.report(if differs { error.with_note("case does not matter in names") } else { error });
            self.notes_mut(owner).names.insert(name.symbol, earlier);
        }
    }

    pub(super) fn add_attribute(
        &mut self,
        owner: DescriptorId,
        name: Name,
        kind: DeclKind,
        role: Role,
        text: Option<Text>,
    ) -> AttributeId {
        let attribute = Attribute {
            name,
            owner,
            kind,
            role,
            repr: Repr::Void,
            descriptor: None,
            declared_type: None,
            starts_empty: false,
        };
        self.program.attributes.push(attribute);
        self.attributes.push(AttributeNotes { text, ..AttributeNotes::default() });
        AttributeId(self.attributes.len() as u32 - 1)
    }

    fn note_property(&mut self, descriptor: DescriptorId, property: Property) {
        let number = self.primitive_number(property);
        let notes = self.notes_mut(descriptor);
        match property.name.symbol {
            Symbol::INCLUDE | Symbol::VISIBLE => notes.includes.extend(property.arguments),
            Symbol::EMBODY => notes.embodied.extend(property.arguments),
            Symbol::ABSTRACT => notes.is_abstract = true,
            _ => notes.primitive = number.or(notes.primitive),
        }
    }

    fn primitive_number(&self, Property { name, arguments }: Property) -> Option<u32> {
        let ExprKind::Integer(number) = self.modules.ast[arguments].first()?.kind else { return None };
        match name.symbol {
            Symbol::BASIC => Some(number as u32),
            Symbol::EXTERNAL => Some(primitive::EXTERNAL),
            _ => None,
        }
    }

    /// The number after `%basic` in a pattern, without declaring what it holds.
    pub(super) fn declared_primitive(&self, attribute: AttributeId) -> Option<u32> {
        if let Some(descriptor) = self.program[attribute].descriptor {
            return self.notes(descriptor).primitive.filter(|&number| number != primitive::INNER_WITH_RESULT);
        }
        let Text::Desc(desc) = self.attributes[attribute.index()].text? else { return None };
        self.modules.ast.properties(desc).find_map(|property| self.primitive_number(property))
    }

    pub(super) fn scalar(&self, scalar: Scalar) -> DescriptorId {
        self.prelude.scalars[scalar as usize]
    }

    /// The pattern of string literals.
    pub fn string(&mut self) -> DescriptorId {
        if let Some(string) = self.string {
            return string;
        }
        let lib = self.modules.child(self.modules.root(), Symbol::LIB).expect("LIB is built in");
        let strings = self.modules.child(lib, Symbol::STRING_LIB).expect("StringLib is built in");
        let strings = self.module_descriptor(strings);
        let is_string = |&attribute: &AttributeId| self.declared_primitive(attribute) == Some(primitive::STRING);
        let string = match self.program[strings].attributes.iter().copied().rfind(is_string) {
            Some(attribute) => self.descriptor_of(attribute),
            None => {
                let span = self.program[strings].span;
                self.follow(span, |this| {
                    this.fail::<()>(span, "`StringLib` has no pattern with `%basic 5`, which strings need")
                });
                self.prelude.object
            }
        };
        self.string = Some(string);
        self.resolve(string);
        string
    }

    /// The copy of the pattern `Array` whose elements are held as `repr`.
    pub(super) fn array(&mut self, repr: Repr) -> DescriptorId {
        if let Some(&array) = self.arrays.get(&repr) {
            return array;
        }
        let Attribute { name, owner, .. } = self.program[self.prelude.array];
        let text = self.attributes[self.prelude.array.index()].text.expect("a pattern has a text");
        let array = self.add_descriptor(text, Form::Pattern, Some(name), Some(Scope::inside(owner)));
        self.program[array].nature = Nature::Array(repr);
        self.notes_mut(array).parent = Lazy::Known(());
        self.arrays.insert(repr, array);
        array
    }
}
