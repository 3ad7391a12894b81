/* No C++ exception passes through OpenSSL, and its unwind tables would take about 400 kB. */
SECTIONS {
  /DISCARD/ : { *libcrypto.a:*(.eh_frame) *libssl.a:*(.eh_frame) }
} INSERT AFTER .text;
