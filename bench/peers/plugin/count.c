// A plugin for QEMU 7 and 8 that prints the number of guest instructions at exit.
// Debian ships no qemu-plugin.h, so the functions are declared here.
#include <stdio.h>

typedef unsigned long long u64;
struct block;
extern size_t qemu_plugin_tb_n_insns(struct block *);
extern void qemu_plugin_register_vcpu_tb_exec_inline(struct block *, int operation, u64 *, u64);
extern void qemu_plugin_register_vcpu_tb_trans_cb(u64, void (*)(u64, struct block *));
extern void qemu_plugin_register_atexit_cb(u64, void (*)(u64, u64 *), u64 *);

enum { INLINE_ADD };
int qemu_plugin_version = 1;
static u64 instructions;

static void instrument(u64 plugin, struct block *b) {
	qemu_plugin_register_vcpu_tb_exec_inline(b, INLINE_ADD, &instructions, qemu_plugin_tb_n_insns(b));
}

static void report(u64 plugin, u64 *count) { dprintf(1, "%llu\n", *count); }

int qemu_plugin_install(u64 plugin) {
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
	qemu_plugin_register_atexit_cb(plugin, report, &instructions);
	return 0;
}
