/* Follows a MEMORY block, and the definitions of TICK_PERIOD and CLOCK_KHZ, which autolive writes for each chip. */

ENTRY(reset)
EXTERN(VECTORS)

SECTIONS {
    /* The two words after the vectors tell a host that this is the stock firmware, and where to talk to it. */
    .vectors ORIGIN(FLASH) : { LONG(RAM_END) KEEP(*(.vectors)) LONG(0x56494C41) LONG(AUTOLIVE_CONTROL) } > FLASH
    .text : { *(.text .text.*) *(.rodata .rodata.*) . = ALIGN(4); } > FLASH
    .bss (NOLOAD) : ALIGN(8) { BSS_START = .; *(.bss .bss.*) . = ALIGN(8); } > RAM
    /* Nothing would copy it out of flash. */
    .data : { *(.data .data.*) } > RAM
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab.*) }
}

ASSERT(SIZEOF(.data) == 0, "the firmware can have no initialised data")

/* The control block comes last, and all RAM after it is the host's to lay out. */
AUTOLIVE_CONTROL = ADDR(.bss) + SIZEOF(.bss);
RAM_END = ORIGIN(RAM) + LENGTH(RAM);

/* The rest of the flash is for a stored program. */
STORE_START = ALIGN(ADDR(.text) + SIZEOF(.text), 1024);
STORE_END = ORIGIN(FLASH) + LENGTH(FLASH);
