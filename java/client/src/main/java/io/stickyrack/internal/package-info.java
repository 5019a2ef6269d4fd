/**
 * The bridge to the native library. <b>Not an API</b>: it changes with any release. Its classes are
 * public only so that stickyrack's other packages reach them, and none exposes a native address.
 */
package io.stickyrack.internal;
