//! The modules that are built into the executable, from the crate's `library` folder.

use rootstock_source::Source;

pub(super) struct BuiltIn {
    pub name: &'static str,
    /// What messages call its file.
    file: &'static str,
    text: &'static str,
    pub children: &'static [BuiltIn],
}

impl BuiltIn {
    pub fn child(&self, name: &str) -> Option<&'static BuiltIn> {
        self.children.iter().find(|child| child.name.eq_ignore_ascii_case(name))
    }

    pub fn source(&self) -> Source {
        Source::new(self.file, self.text)
    }
}

/// The module `$name` is in `$folder/$name.qbeta`, and its children are in the folder `$folder/$name`.
macro_rules! module {
    ($folder:expr, $name:ident $([$($child:ident $([$($below:tt)*])?)*])?) => {
        BuiltIn {
            name: stringify!($name),
            file: concat!("<library>/", $folder, stringify!($name), ".qbeta"),
            text: include_str!(concat!("../../library/", $folder, stringify!($name), ".qbeta")),
            children: &[$($(module!(concat!($folder, stringify!($name), "/"), $child $([$($below)*])?)),*)?],
        }
    };
}

pub(super) static WORKSPACE: BuiltIn = module!("", workspace);

pub(super) static ROOT: BuiltIn = BuiltIn {
    children: &[module!("", BETA [_Input _Output _Scheduler _Threads _Waiting]), LIB],
    ..module!("", BETAworld)
};

const LIB: BuiltIn = module!("", LIB [
    Associations BasicIO BasicSystemLib Complex DateTimeLib EMC2array FileSys ForkJoinSystem LockLib MetaSystem
    MonitorSystemLib RandomNumberGeneratorLib SemaphoreLib SimpleConcurrentProcesses StringLib
    Collections [BoundedBufferLib List MapLib OrderedList QueueLib SetLib]
    Dimensions [
        Acceleration AmountOfSubstance AngularAcceleration Area Currency Density ElectricCurrent ElectricFrequency
        ElectricPower ElectricVoltage ElectricalResistance Energy Force Length LuminousIntensity MagneticFluxDensity
        Mass MassFlowRate RadioNuclide Temperature ThermodynamicTemperature Time Velocity Volume
    ]
]);
