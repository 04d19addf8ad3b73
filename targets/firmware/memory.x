/* Arm's MPS2 board with the AN386 image, held to the sizes of a mid-range microcontroller. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 1024K
  RAM : ORIGIN = 0x20000000, LENGTH = 256K
}
