; The built-in function `run(layout, *arguments, *results, marks)`, which Python calls directly.
;
; `layout` holds the address of a loop; the numbers of rows and of entries in a row; the processor
; flags to watch; the address of marked.ll, if only marked entries are to be run, and the number of
; arguments; and for each array the bytes from row to row and from entry to entry. The result is the
; marks that occur, or -1 if an array is not contiguous, aligned and of native float64.
;
; marked.ll's room to work in follows the marks.
define ptr @main(ptr %self, ptr %objects, i64 %given) nounwind {
entry:
  %count = sub i64 %given, 1
  %last = sub i64 %given, 2
  %bases = alloca ptr, i64 %count
  %arrays = alloca ptr, i64 %count
  %layout.object = load ptr, ptr %objects
  %layout.at = getelementptr i8, ptr %layout.object, i64 $HEAD
  %layout = load ptr, ptr %layout.at
  %header = load [6 x i64], ptr %layout
  %address = extractvalue [6 x i64] %header, 0
  %loop = inttoptr i64 %address to ptr
  %rows = extractvalue [6 x i64] %header, 1
  %length = extractvalue [6 x i64] %header, 2
  %watched.wide = extractvalue [6 x i64] %header, 3
  %watched = trunc i64 %watched.wide to i32
  %selector.address = extractvalue [6 x i64] %header, 4
  %selector = inttoptr i64 %selector.address to ptr
  %arguments = extractvalue [6 x i64] %header, 5
  %strides = getelementptr i64, ptr %layout, i64 6
  br label %argument
argument:
  %k = phi i64 [0, %entry], [%k.next, %accept]
  %k.next = add i64 %k, 1
  %object.at = getelementptr ptr, ptr %objects, i64 %k.next
  %object = load ptr, ptr %object.at
  %fields = getelementptr i8, ptr %object, i64 $HEAD
  %type.at = getelementptr ptr, ptr %fields, i64 -1
  %type = load ptr, ptr %type.at
  %is.scalar = icmp eq ptr %type, $FLOAT64
  br i1 %is.scalar, label %accept, label %not.scalar
not.scalar:
  %is.array = icmp eq ptr %type, $NDARRAY
  br i1 %is.array, label %array, label %refuse
array:
  ; data, ndim, shape, strides, base, dtype and flags, as NumPy's stable interface lays them out
  %array.fields = load {ptr, i32, ptr, ptr, ptr, ptr, i32}, ptr %fields
  %data = extractvalue {ptr, i32, ptr, ptr, ptr, ptr, i32} %array.fields, 0
  %dtype = extractvalue {ptr, i32, ptr, ptr, ptr, ptr, i32} %array.fields, 5
  %flags = extractvalue {ptr, i32, ptr, ptr, ptr, ptr, i32} %array.fields, 6
  %order = and i32 %flags, 257
  %in.order = icmp eq i32 %order, 257
  ; its scalar type, kind, character and byte order
  %dtype.at = getelementptr i8, ptr %dtype, i64 $HEAD
  %dtype.fields = load {ptr, i8, i8, i8}, ptr %dtype.at
  %scalar.type = extractvalue {ptr, i8, i8, i8} %dtype.fields, 0
  %bytes = extractvalue {ptr, i8, i8, i8} %dtype.fields, 3
  %is.float = icmp eq ptr %scalar.type, $FLOAT64
  %is.little = icmp ne i8 %bytes, 62
  %is.native = and i1 %is.float, %is.little
  %is.marks = icmp eq i64 %k, %last
  %is.typed = or i1 %is.native, %is.marks
  %is.usable = and i1 %in.order, %is.typed
  br i1 %is.usable, label %accept, label %refuse
accept:
  %base = phi ptr [%fields, %argument], [%data, %array]
  %base.at = getelementptr ptr, ptr %bases, i64 %k
  store ptr %base, ptr %base.at
  %more.arguments = icmp slt i64 %k.next, %count
  br i1 %more.arguments, label %argument, label %begin
refuse:
  %refusal = call ptr $PyLong_FromLongLong(i64 -1)
  ret ptr %refusal
begin:
  %size = mul i64 %rows, %length
  %padded = add i64 %size, 15
  %aligned = and i64 %padded, -8
  %room = getelementptr i8, ptr %base, i64 %aligned
  %is.long = icmp sge i64 %size, $CHUNK
  br i1 %is.long, label %release, label %start
release:
  %released = call ptr $PyEval_SaveThread()
  br label %start
start:
  %thread = phi ptr [null, %begin], [%released, %release]
  %stale = call i32 $fetestexcept(i32 %watched)
  %is.stale = icmp ne i32 %stale, 0
  br i1 %is.stale, label %reset, label %chunk
reset:
  call i32 $feclearexcept(i32 %watched)
  br label %chunk
chunk:
  %row = phi i64 [0, %start], [0, %reset], [%row.next, %advance]
  %first = phi i64 [0, %start], [0, %reset], [%first.next, %advance]
  %seen = phi i64 [0, %start], [0, %reset], [%all, %advance]
  br label %place
place:
  %j = phi i64 [0, %chunk], [%j.next, %place]
  %stride.at = getelementptr [2 x i64], ptr %strides, i64 %j
  %stride = load [2 x i64], ptr %stride.at
  %per.row = extractvalue [2 x i64] %stride, 0
  %per.entry = extractvalue [2 x i64] %stride, 1
  %down = mul i64 %row, %per.row
  %across = mul i64 %first, %per.entry
  %offset = add i64 %down, %across
  %origin.at = getelementptr ptr, ptr %bases, i64 %j
  %origin = load ptr, ptr %origin.at
  %here = getelementptr i8, ptr %origin, i64 %offset
  %here.at = getelementptr ptr, ptr %arrays, i64 %j
  store ptr %here, ptr %here.at
  %j.next = add i64 %j, 1
  %more.arrays = icmp slt i64 %j.next, %count
  br i1 %more.arrays, label %place, label %compute
compute:
  %left = sub i64 %length, %first
  %n = call i64 @llvm.smin(i64 %left, i64 $CHUNK)
  %is.whole = icmp eq ptr %selector, null
  br i1 %is.whole, label %whole, label %marked
marked:
  %left.over = call i64 %selector(ptr %loop, ptr %arrays, i64 %n, ptr %strides, i64 %arguments, i64 %count, i32 %watched, ptr %room)
  br label %advance
whole:
  %marks = call i64 %loop(ptr %arrays, i64 %n)
  %raised = call i32 $fetestexcept(i32 %watched)
  %is.raised = icmp ne i32 %raised, 0
  br i1 %is.raised, label %spoil, label %advance
spoil:
  ; The flags do not say which entry raised them. `here` is still the place of the marks.
  call i32 $feclearexcept(i32 %watched)
  call ptr $memset(ptr %here, i32 $IRREGULAR, i64 %n)
  br label %advance
advance:
  %found = phi i64 [%left.over, %marked], [%marks, %whole], [$IRREGULAR, %spoil]
  %all = or i64 %seen, %found
  %end = add i64 %first, %n
  %row.ends = icmp eq i64 %end, %length
  %first.next = select i1 %row.ends, i64 0, i64 %end
  %step = zext i1 %row.ends to i64
  %row.next = add i64 %row, %step
  %more.chunks = icmp slt i64 %row.next, %rows
  br i1 %more.chunks, label %chunk, label %finish
finish:
  br i1 %is.long, label %acquire, label %exit
acquire:
  call void $PyEval_RestoreThread(ptr %thread)
  br label %exit
exit:
  %result = call ptr $PyLong_FromLongLong(i64 %all)
  ret ptr %result
}
