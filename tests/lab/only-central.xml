<!-- Some products' poms name other repositories. The tests take nothing from those. -->
<settings>
  <mirrors>
    <mirror>
      <id>others</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nonexistent</url>
    </mirror>
  </mirrors>
</settings>
