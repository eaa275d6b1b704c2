//! Typed imports and exports. Values cross in cells of memory, so neither side knows the other's calling convention.

use core::cell::UnsafeCell;
use core::ffi::c_char;
use core::mem::MaybeUninit;

use autolive_vm::service::join;

pub type Cell = [u32; 2];

/// An entry of the table that the host reads.
#[repr(C)]
pub struct Function {
    /// `kind;name;result;parameters`, and a zero.
    pub declaration: *const c_char,
    /// An import's.
    pub code: Option<unsafe extern "C" fn(*mut Cell)>,
}

#[doc(hidden)]
pub struct Functions(pub &'static [Function]);

// SAFETY: a table is constant, and so are the strings that it points to.
unsafe impl Sync for Functions {}

#[doc(hidden)]
#[repr(C, align(8))]
pub struct Ram<const BYTES: usize>(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

// SAFETY: it gives no access to its bytes. The loader reaches them by address.
unsafe impl<const BYTES: usize> Sync for Ram<BYTES> {}

impl<const BYTES: usize> Ram<BYTES> {
    pub const fn uninit() -> Self {
        const { assert!(BYTES >= 2048, "the loader needs at least 2 KiB of RAM") };
        Ram(UnsafeCell::new(MaybeUninit::uninit()))
    }
}

/// A type that can cross.
pub trait Value {
    /// # Safety
    /// The cell holds a value of this type. Text lasts only until the import returns.
    unsafe fn from_cell(cell: Cell) -> Self;
    fn to_cell(self) -> Cell;
}

macro_rules! values {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Value for $ty {
            unsafe fn from_cell([low, high]: Cell) -> $ty {
                $from(join(low, high))
            }

            fn to_cell(self) -> Cell {
                let bits: u64 = $to(self);
                [bits as u32, (bits >> 32) as u32]
            }
        }
    )*};
    ($($ty:ty),*) => { values! { $($ty: |bits| bits as $ty, |value| value as u64;)* } };
}
values!(u8, i8, u16, i16, u32, i32, i64);
values! {
    (): |_| (), |()| 0;
    u64: u64::from, u64::from;
    bool: |bits| bits as u8 != 0, u64::from;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
}

/// A string of the program's need not be UTF-8, since it can be cut at any byte.
impl Value for &[u8] {
    unsafe fn from_cell([start, len]: Cell) -> Self {
        // SAFETY: the program lends these bytes for the length of the call.
        unsafe { core::slice::from_raw_parts(crate::MEMORY.pointer(start), len as usize) }
    }

    fn to_cell(self) -> Cell {
        [self.as_ptr().expose_provenance() as u32, self.len() as u32]
    }
}

/// Declares the loader's RAM and the functions that cross the boundary, as a module.
///
/// ```text
/// autolive_loader::interface! {
///     mod program, ram = 32 * 1024;
///     import fn set_pwm(channel: i32, duty: f32);
///     export fn report(verbose: bool) -> u32;
///     interrupt fn on_tick();
/// }
/// ```
///
/// Each import must be a function beside the module. The module gets `start(Config)`, and for each export a function
/// that gives `None` if the program could not run it.
#[macro_export]
macro_rules! interface {
    (
        mod $module:ident, ram = $ram:expr;
        $($kind:ident fn $name:ident($($param:ident: $ty:ty),* $(,)?) $(-> $result:ty)?;)*
    ) => {
        #[unsafe(no_mangle)]
        static AUTOLIVE_CONTROL: $crate::Ram<{ $ram }> = $crate::Ram::uninit();

        mod $module {
            #[allow(non_camel_case_types, dead_code)]
            enum Position { $($name,)* End }

            static FUNCTIONS: $crate::Functions = $crate::Functions(&[$($crate::Function {
                declaration: concat!(
                    stringify!($kind), ";", stringify!($name), ";", stringify!($($result)?), ";", stringify!($($ty),*), "\0"
                ).as_ptr().cast(),
                code: $crate::interface!(@code $kind $name($($param: $ty),*) $($result)?),
            }),*]);

            $($crate::interface!(@caller $kind $name($($param: $ty),*) $($result)?);)*

            /// Opens for the host, and takes up any stored program. Only the first call does anything.
            pub fn start(config: $crate::Config) {
                // SAFETY: the RAM and the table are this macro's own.
                unsafe { $crate::start(config, size_of_val(&super::AUTOLIVE_CONTROL) as u32, FUNCTIONS.0) }
            }
        }
    };
    (@code import $name:ident($($param:ident: $ty:ty),*) $($result:ty)?) => {{
        unsafe extern "C" fn code(cells: *mut $crate::Cell) {
            let function: fn($($ty),*) $(-> $result)? = super::$name;
            let mut _positions = 0..;
            // SAFETY: the host links a call only if its types are those of the declaration.
            unsafe {
                $(let $param = $crate::Value::from_cell(*cells.add(_positions.next().unwrap_or(0)));)*
                *cells = $crate::Value::to_cell(function($($param),*));
            }
        }
        Some(code)
    }};
    (@code $kind:ident $($rest:tt)*) => { None };
    (@caller import $($rest:tt)*) => {};
    (@caller export $($rest:tt)*) => { $crate::interface!(@call false $($rest)*); };
    (@caller interrupt $($rest:tt)*) => { $crate::interface!(@call true $($rest)*); };
    (@call $is_interrupt:literal $name:ident $params:tt) => { $crate::interface!(@call $is_interrupt $name $params ()); };
    (@call $is_interrupt:literal $name:ident($($param:ident: $ty:ty),*) $result:ty) => {
        pub fn $name($($param: $ty),*) -> Option<$result> {
            let mut cells = [$($crate::Value::to_cell($param),)* [0; 2]];
            // SAFETY: the host fills this position only with a function of the declared types, which are no text.
            unsafe {
                $crate::call(Position::$name as u32, $is_interrupt, cells.as_mut_ptr())
                    .then(|| $crate::Value::from_cell(cells[0]))
            }
        }
    };
}
